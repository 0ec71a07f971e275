"""The commands. `NAME.py` holds `greenloop NAME`, and `control.py` the six that steer a session."""
