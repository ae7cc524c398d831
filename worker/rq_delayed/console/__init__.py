"""The web console. Pages are rendered on the server from what `admin` reads, and need the extra `console`."""
