"""git: the program, a worker's clone, and the user's repository."""
