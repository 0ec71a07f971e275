"""`make bench-engine`: greenloop and its peers, on the same durable no-op steps."""
