"""Monitoring output of `greenloop serve`: metrics, traces and webhooks."""
