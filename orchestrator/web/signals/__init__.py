"""What `greenloop serve` sends out: metrics, traces and webhooks."""
