"""What a resource's status says. All of it is pure, and `summary.compute` puts it together."""
