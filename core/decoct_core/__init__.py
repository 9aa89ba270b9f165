"""The engine. `pipeline.run` is its entrance; it knows nothing of HTTP, SQL or Celery."""
