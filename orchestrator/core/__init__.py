"""Everything that decides. No I/O, clock or randomness."""
