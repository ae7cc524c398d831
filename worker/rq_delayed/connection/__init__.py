"""Reaches Redis: URLs, TLS, Sentinel and Cluster, and the checks of a server."""
