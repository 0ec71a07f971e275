"""Workspaces: a tree checked out in a folder, its set-up, its commands, and the patch that leaves it."""
