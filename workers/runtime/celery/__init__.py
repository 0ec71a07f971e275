"""Where greenloop adapts Celery, kombu and Flower."""
