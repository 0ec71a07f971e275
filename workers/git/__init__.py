"""Git on a worker: the program, the worker's own clone, and the user's repository."""
