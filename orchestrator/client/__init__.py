"""The Python API. The command line and the web server go through it too."""
