"""The user's checkout: reading it, its git configuration, and applying a run's branch to it."""
