"""The pure core: the state machine of a session and its data. It has no I/O, clock or randomness."""
