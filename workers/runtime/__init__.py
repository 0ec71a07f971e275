"""The worker process: claims steps, runs them and completes them."""
