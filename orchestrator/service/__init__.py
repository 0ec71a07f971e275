"""The long-running parts."""
