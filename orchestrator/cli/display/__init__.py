"""Terminal output: the code that prints the views."""
