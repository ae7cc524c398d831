"""A small Django project that uses django-rq."""
