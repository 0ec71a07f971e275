"""The steps of the chaos run's light sessions."""

import os
import time
from pathlib import Path


def work(step):
    with Path(os.environ["CHAOS_STARTS"]).open("a") as starts:
        starts.write(f"{step.session} {step.step}\n")
    time.sleep(step.input["seconds"])
    return "success", {"seen": [*step.data.get("seen", []), step.step]}
