"""Readings and statistics."""
