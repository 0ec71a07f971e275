"""`plan` and `do` in the dashboard, and so through the HTTP API."""

import shutil
from pathlib import Path

import pytest

from tests.harness import SLUG_TEST, honest, writes
from tests.web.server import chromium, logged_in
from workers.testing import call, finish


@pytest.mark.heavy
def test_a_bug_is_fixed_and_a_list_is_drafted_answered_and_saved(project, model, server):
    pytest.importorskip("playwright.sync_api")
    if not shutil.which("chromium"):
        pytest.skip("It needs Chromium.")
    tasks = [{"title": "Add <b>alpha</b>", "details": ["It is lower case."]}, {"title": "Add beta", "depends_on": [1]}]
    planner = [call("ask", questions=["Which case? I will assume upper."]), finish("Letters", tasks=tasks)]
    model.script(**honest(planner=planner), reproduce=writes({"tests/test_slug.py": SLUG_TEST}))
    with chromium() as browser:
        page = logged_in(browser, server)
        page.set_default_timeout(120_000)
        page.goto("/new")
        page.get_by_label("Task").fill("slugify is missing")
        page.get_by_label("Repository").fill(str(project.root))
        page.get_by_label("Workflow").select_option("bugfix")
        page.get_by_role("button", name="Submit").click()
        page.locator("#tasks .badge.done").wait_for()
        assert "reproduce" in page.locator("#cost").inner_text()

        page.get_by_role("link", name="Plan", exact=True).click()
        page.get_by_label("What is to be built").fill("Add letters")
        page.get_by_label("Repository").fill(str(project.root))
        page.get_by_role("button", name="Draft the list").click()
        page.get_by_text("Answer…").click()
        page.get_by_label("Your answers").fill("Lower, please.")
        page.get_by_role("button", name="Send").click()
        with page.expect_download() as saving:
            page.get_by_role("link", name="Save tasks.md").click()
        saved, shown = Path(saving.value.path()).read_text(), page.locator("#drafted").inner_text()
        drafted = server.get(f"/v1/sessions/{page.url.rpartition('/')[2]}/plan").json()
    assert "Lower, please." in model.requests_of("planner")[1].results[0]
    assert "- [ ] T001 Add <b>alpha</b>\n" in saved == drafted["text"]
    assert "Add <b>alpha</b>" in shown
    assert "Estimate for 2 tasks" in shown
    assert not (project.root / "tasks.md").exists()
