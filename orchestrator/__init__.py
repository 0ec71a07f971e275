"""greenloop's engine and its Python API."""
