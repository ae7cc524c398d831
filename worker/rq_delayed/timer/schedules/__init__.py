"""Recurring schedules: reading them, working out their due times, and firing them."""
