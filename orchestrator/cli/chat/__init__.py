"""`greenloop chat`: asking for work in conversation."""
