"""Pull requests, through `gh`."""
