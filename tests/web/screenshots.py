"""Takes the dashboard's screenshots, on the demo's scripted story: python -m tests.web.screenshots FOLDER"""

import sys
import tempfile
from pathlib import Path

from tests.harness import LIST, Fleet, Project, any_task, clean_environment, until
from tests.web.server import Server, chromium, logged_in
from workers.testing import ScriptedModel, by_task, demo, fail, finish, hang, passed

SHOP = """- [ ] T1 Add coupons
- [ ] T2 [P] Add refunds for orders that were paid in part
- [ ] T3 [P] Add invoices (depends on T1)
- [ ] T4 Add receipts for refunds (depends on T2)
- [ ] T5 Add shipping (depends on T3)
"""
LOOKS = {
    "light": {"viewport": {"width": 1200, "height": 800}},
    "dark": {"viewport": {"width": 1200, "height": 800}, "color_scheme": "dark"},
    "phone": {"viewport": {"width": 375, "height": 740}},
}


def stage(folder, fleet, model, server):
    """One run that is done, and one with a task at work and one that waits. Gives the pages worth a picture."""
    model.script(**demo.story())
    shop = Project(folder / "shop", fleet.env)
    with demo.stage(folder / "blogkit", live=True):
        first = shop.greenloop("run", "--json", "--repo", str(folder / "blogkit")).json
    scripts = any_task()
    model.script(
        **scripts
        | {
            "coder": lambda request: hang() if "invoices" in request.task else scripts["coder"](request),
            "reviewer": by_task({"refunds": fail("A part payment is refunded in full."), "": passed()}),
            "diagnostician": finish(
                "The refund is worked out from the order's total, and not from what was paid.",
                cause="code",
                fix="Refund the sum of the order's payments, less earlier refunds.",
            ),
        }
    )
    shop.write({LIST: SHOP})
    run = shop.run(None, "--detach", "--parallel", "2").json["session"]
    waiting = until(lambda: server.get("/v1/proposals").json()["proposals"], 120)[0]["session"]
    working = until(lambda: [r for r in model.requests if r.agent == "coder" and "invoices" in r.task], 60)[0].session
    sessions = {"run": run, "waiting": waiting, "working": working, "done": first["tasks"][0]["session"]}
    return {"overview": "/", "sessions": "/sessions", "new": "/new", "error": "/sessions/gone"} | {
        name: f"/sessions/{id}" for name, id in sessions.items()
    }


def shoot(browser, server, pages, out):
    for look, options in LOOKS.items():
        page = logged_in(browser, server, **options)
        for name, path in pages.items():
            page.goto(path)
            page.screenshot(path=out / f"{name}-{look}.png", full_page=True)
        page.context.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name, ScriptedModel() as model, chromium() as browser:
        folder, out = Path(name), Path(sys.argv[1])
        fleet = Fleet(folder / "fleet", clean_environment(model, folder / "home"))
        try:
            fleet.start("orchestrator")
            fleet.start("worker")
            with Server(fleet.env, folder) as server:
                shoot(browser, server, {"empty": "/", "login": "/login"}, out)
                shoot(browser, server, stage(folder, fleet, model, server), out)
        finally:
            fleet.close()
