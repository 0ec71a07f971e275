"""A step that tells which shell's environment its worker has."""

import os
from pathlib import Path


def look(step):
    with Path(step.input["file"]).open("a") as file:
        print(os.environ.get("SHELL_NAME"), file=file)
