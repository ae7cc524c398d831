"""All that is kept in Redis. Each folder has its Lua beside its Python: see docs/contributing/architecture.md."""
