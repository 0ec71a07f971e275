"""Steps for the workflows that tests define."""

import json


def note(step):
    return "success", {"seen": [*step.data.get("seen", []), step.step]}


def outcome(step):
    """Ends with the outcome that the job's input gives for this step."""
    return step.input.get(step.step, "success")


def crash(step):
    raise RuntimeError("It broke.")


def give(step):
    """Returns what the job's input holds under `give`, and spoils what it was handed."""
    given = step.input.pop("give")
    step.data["spoilt"] = True
    return "success", json.loads(given) if isinstance(given, str) else given


def echo(step):
    return "success", {"echo": {"input": step.input, "data": step.data}}


async def later(step):
    return "success", {"awaited": True}


def leave(step):
    raise SystemExit


def unstorable(step):
    return "success", {"thing": object()}
