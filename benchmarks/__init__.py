"""`make bench`. The model is scripted, so these say nothing of how well or how fast a real one works."""
