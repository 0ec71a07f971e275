"""The store: all access to Redis, which holds both the sessions and the queues."""
