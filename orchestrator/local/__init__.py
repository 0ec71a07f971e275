"""Local mode: the Redis, orchestrator and worker that commands start on one machine."""
