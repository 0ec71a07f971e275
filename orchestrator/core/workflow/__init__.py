"""Workflows: their model, the actions that a step can name, validation and drawing."""
