"""A pytest plug-in that makes expected failures of the tests that failed on the base, so that the exit status is
decided by all else. They still run, and count towards coverage. It runs under the project's Python."""

import json
import re
from pathlib import Path
from typing import Any

import pytest

_GIVEN = json.loads(Path(__file__).with_name("excused.json").read_text(encoding="utf-8"))
_IDS = frozenset(_GIVEN["ids"])


def _is_excused(nodeid: str) -> bool:
    address, bracket, parameters = nodeid.partition("[")
    path, *names = address.split("::")
    names.insert(0, re.sub(r"\.py$", "", path).replace("/", "."))
    id = "::".join(filter(None, [".".join(names[:-1]), names[-1] + bracket + parameters]))
    return id.replace(_GIVEN["root"], "") in _IDS


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: Any) -> None:
    for item in items:
        if _is_excused(item.nodeid):
            item.add_marker(pytest.mark.xfail(reason="It failed before the change.", strict=False), append=False)


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report(collector: Any) -> Any:
    report = (yield).get_result()
    if report.failed and _is_excused(collector.nodeid):
        report.outcome, report.longrepr = "skipped", (collector.nodeid, 1, "It failed to load before the change.")
