from compat.conftest import postgres, postgres_server  # noqa: F401
