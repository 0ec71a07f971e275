"""`greenloop serve`: the dashboard, the HTTP API and the signals."""
