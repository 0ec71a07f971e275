"""The greenloop command."""
