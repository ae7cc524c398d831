"""The facts by which health is judged."""
