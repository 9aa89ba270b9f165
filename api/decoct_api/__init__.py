"""The HTTP API. It never loads torch."""
