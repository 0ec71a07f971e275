"""Starting runs and jobs: what is asked for, and the checks before anything starts."""
