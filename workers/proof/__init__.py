"""Making evidence: the baseline, red and green. No model takes part."""
