"""What any long-lived program needs: threads, a small HTTP server, and imports by name."""
