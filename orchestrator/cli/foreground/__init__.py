"""Runs that a command follows while they go on."""
