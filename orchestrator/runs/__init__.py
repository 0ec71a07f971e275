"""Starting runs and jobs: building the request, and checking it before anything is spent."""
