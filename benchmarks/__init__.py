"""The benchmarks of `make bench`. The model is scripted, so they say nothing of how well or fast a real one works."""
