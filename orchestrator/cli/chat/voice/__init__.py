"""Speech in and out, for `greenloop chat --voice`. It needs the extra `voice`, and only that command imports it."""
