"""A small Django project on PostgreSQL that uses django-rq and django-tasks.

Its reports and its housekeeping lean on `rq worker` in the ways that large projects such as NetBox do.
"""
