"""The Celery workers, which run steps."""
