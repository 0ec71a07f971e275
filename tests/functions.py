"""Steps for the workflows that tests define."""


def note(step):
    return "success", {"seen": [*step.data.get("seen", []), step.step]}


def outcome(step):
    """Ends with the outcome that the job's input gives for this step."""
    return step.input.get(step.step, "success")


def crash(step):
    raise RuntimeError("It broke.")


def forge(step):
    return "success", {"evidence": "mine"}


async def later(step):
    return "success", {"awaited": True}


def leave(step):
    raise SystemExit


def unstorable(step):
    return "success", {"thing": object()}
