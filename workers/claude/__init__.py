"""Runs the real Claude Code in the sandbox, with a way to the model and to nothing else."""
