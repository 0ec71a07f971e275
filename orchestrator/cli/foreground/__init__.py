"""Runs in the foreground: a command starts one, and stays until it ends."""
