"""Versions of the app's code, and jobs that wait for newer code."""
