"""Calls that replace each other while they wait."""
