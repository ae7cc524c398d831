"""Adds jobs, and moves them between the places where they can be."""
