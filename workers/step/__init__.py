"""What every step is given, and the rules that a worker holds it to."""
