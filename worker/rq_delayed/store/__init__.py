"""All that is kept in Redis, with its Lua beside its Python: see docs/contributing/architecture.md."""
