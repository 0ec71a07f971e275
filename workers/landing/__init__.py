"""Building commits on a run's branch."""
