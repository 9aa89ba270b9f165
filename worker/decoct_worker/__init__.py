"""The Celery worker. It supervises one child process per job, and only that child loads the engine."""
