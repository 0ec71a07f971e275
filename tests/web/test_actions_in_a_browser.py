"""One press in the dashboard is enough, and the page then says what is true."""

import socket
import subprocess
import threading
from contextlib import contextmanager

import pytest

from tests.harness import WRONG_CODE, any_task, honest, until, writes
from tests.web.server import GATE, Server, logged_in
from tests.web.test_browser_and_schemas import browser
from workers.testing import by_task, error, finish, hang, passed

__all__ = ["browser"]
expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.heavy
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True}


def button(within, words):
    return within.get_by_role("button", name=words, exact=True)


def card(page, words):
    return page.locator(".call").filter(has=page.get_by_role("heading", name=words))


def middle(control):
    expect(control).to_be_enabled()
    control.scroll_into_view_if_needed()
    box = control.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_answers_start_the_work_of_a_run_that_has_exited_unless_a_person_paused_it(browser, local_project, model):
    project, diagnosis = local_project, finish("It was refused.", cause="code", fix="Try again.")
    model.script(planner=error(400), diagnostician=by_task({"three": error(400), "": diagnosis}))
    ran = project.run("- [ ] Add one\n- [ ] Add two\n- [ ] Add three\n", ANTHROPIC_CUSTOM_HEADERS="x-from: run")
    assert ran.statuses == ["waiting", "waiting", "stuck"]
    run, (one, two, _) = ran.json["session"], [task["session"] for task in ran.tasks]
    model.reset()
    replied = threading.Event()
    model.script(**any_task() | {"planner": hang(replied)})
    with Server(project.env, project.root.parent, ANTHROPIC_CUSTOM_HEADERS="x-from: serve") as server:
        page = logged_in(browser, server, **PHONE)
        said, heading = page.get_by_role("alert"), page.get_by_role("heading", level=1)
        expect(heading).to_have_text("3 things need you")

        # The second tap comes once the next card has slid under the finger.
        place = middle(button(card(page, "Add two"), "Approve"))
        page.touchscreen.tap(*place)
        page.wait_for_selector(f"#call-{two}", state="detached")
        page.touchscreen.tap(*place)
        expect(said).to_have_text('Approved "Add two". The work goes on.')
        assert model.wait_for("planner", timeout=120).headers["x-from"] == "serve"
        assert server.status(one) == "waiting"

        page.goto(f"/sessions/{run}")
        page.mouse.dblclick(*middle(button(page, "Pause")), delay=100)
        expect(said).to_contain_text("Paused")
        expect(button(page, "Resume")).to_be_enabled()
        assert server.status(run) == "paused"

        page.goto("/")
        expect(card(page, "tasks.md")).to_contain_text("It was paused")
        expect(heading).to_have_text("3 things need you")
        page.get_by_text("Modify…").click()
        page.get_by_label("Your fix").fill("   ")
        button(page, "Approve with this fix").click()
        expect(said).to_contain_text("blank")
        blank = server.post(f"/v1/proposals/{one}/approve", json={"modified_action": {"fix": " \n"}})
        assert (blank.status_code, server.status(one)) == (422, "waiting")
        page.get_by_label("Your fix").fill("Keep it small.")
        button(page, "Approve").click()
        expect(said).to_contain_text("with your fix. Its run is paused, so nothing starts")
        assert server.get(f"/v1/sessions/{one}").json()["decided"]["action"]["fix"] == "Keep it small."
        page.get_by_text("Retry…").click()
        button(page, "Retry").click()
        expect(heading).to_have_text("1 thing needs you")

        # The call that was in hand at the pause is still being waited for.
        replied.set()
        until(lambda: server.get(f"/v1/sessions/{two}").json()["step"] == "test-maker", 60)
        page.goto(f"/sessions/{run}")
        expect(page.locator("#tasks .badge")).to_have_text(["paused"] * 3)
        page.goto(f"/sessions/{one}")
        expect(page.locator("#attempts")).not_to_contain_text("under way")
        button(page, "Resume").click()
        expect(said).to_have_text('Resumed "Add one", and its run.')
        page.goto("/")
        expect(page.locator("#runs")).to_contain_text("3 of 3 tasks done")
        expect(heading).to_have_text("Nothing needs you")
        assert [request.session for request in model.requests_of("planner")].count(two) == 1
    assert project.on_branch().count("[x]") == 3


def test_a_card_names_the_cap_that_binds_and_takes_a_new_one(browser, local_project, model):
    project = local_project
    model.script(**any_task() | {"planner": error(400), "diagnostician": error(400)})
    project.configure("[budget]\nusd = 0\ntask_usd = 0")
    run = project.run("- [ ] Add one\n").json["session"]
    with Server(project.env, project.root.parent, GREENLOOP_MAX_USD="5") as server:
        page = logged_in(browser, server)
        said, calls = page.get_by_role("alert"), page.locator(".call")
        expect(calls).to_contain_text("the run's budget, which is $0.00 ([budget] usd in greenloop.toml)")
        project.configure("[budget]\nusd = 0.001\ntask_usd = 0")
        button(page, "Try again").click()
        expect(said).to_contain_text("The cap is still below")
        expect(page.locator("#runs")).to_contain_text("of $0.001")

        field = page.get_by_label("New cap, in dollars (at most $5.00)")
        expect(field).to_be_visible()
        until(lambda: server.status(run) == "waiting", 60)
        refused = server.post(f"/v1/sessions/{run}/resume", json={"usd": 6})
        assert refused.json() == {"error": "The worker allows at most $5.00 (GREENLOOP_MAX_USD)."}
        field.fill("4")
        button(page, "Raise the cap").click()
        expect(said).to_contain_text("The cap is now $4.00")
        expect(calls).to_contain_text("the budget for each task, which is $0.00")
        page.get_by_label("New cap").fill("3")
        button(page, "Try again").click()
        expect(page.locator("#runs .badge")).to_have_text("stuck")
        expect(page.locator("#runs")).to_contain_text("of $4.00")

        # A later run finds the task stuck, and has no session for it.
        project.configure()
        later = project.run().json["session"]
        model.script(**any_task())
        page.goto(f"/sessions/{later}")
        button(page.locator(".top"), "Retry").click()
        expect(page.locator(".top .badge")).to_have_text("done")
    assert project.on_branch() == "- [x] Add one\n"


@contextmanager
def behind_tls(server, folder):
    """Yields the address of a proxy that ends TLS in front of the server."""
    pem = folder / "proxy.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=localhost"
    subprocess.run([*request.split(), "-out", pem, "-keyout", pem], check=True, capture_output=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    listen = f"OPENSSL-LISTEN:{port},bind=127.0.0.1,reuseaddr,fork,verify=0,cert={pem}"
    with subprocess.Popen(["socat", listen, f"TCP:{server.url.removeprefix('http://')}"]) as proxy:
        try:
            with socket.socket() as probe:
                until(lambda: probe.connect_ex(("127.0.0.1", port)) == 0)
            yield f"https://localhost:{port}"
        finally:
            proxy.terminate()


def test_a_fleet_behind_tls_shows_what_it_waits_for_and_what_was_overruled(browser, server, project, model, tmp_path):
    project.commit({"tests/test_old.py": "def test_old():\n    assert False\n"})
    model.script(**honest(planner=error(529, retry_after=1)))
    run = project.run("- [ ] Add slugify\n", "--detach").json["session"]
    with behind_tls(server, tmp_path) as url, browser.new_context(base_url=url, ignore_https_errors=True) as context:
        page = context.new_page()
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(f"/login#{server.token}")
        said = page.get_by_role("alert")
        expect(page.locator(f"#run-{run}")).to_contain_text("It waits to try again")
        assert [cookie["secure"] for cookie in context.cookies()] == [True]

        page.goto(f"/sessions/{run}-1")
        button(page, "Cancel").click()
        expect(said).to_contain_text("Cancelled")
        page.goto(f"/sessions/{run}")
        expect(page.locator(".top .badge")).to_have_text("cancelled")
        expect(page.locator("#tasks .badge")).to_have_text("cancelled")
        model.script(**honest(coder=writes({"shop/slug.py": WRONG_CODE}), reviewer=passed("Mind the spaces.")))
        button(page, "Retry").click()
        expect(said).to_contain_text("The work goes on.")

        page.goto(f"/sessions/{run}-1")
        expect(button(page, "Approve")).to_be_visible()
        expect(page.locator("#verdicts .badge")).to_have_text(["overruled"] * 3)
        for words in ("Failing: ", "Mind the spaces.", "The change does what the task asks."):
            expect(page.locator("#verdicts li").first).to_contain_text(words)
        model.script(**honest())
        button(page, "Approve").click()
        expect(page.locator(".top .badge")).to_have_text("done")
        expect(page.locator(".proof.done")).to_contain_text("1 excused")
        expect(page.locator(".proof.done")).to_contain_text("test_old")


def test_cards_past_the_twentieth_are_counted_and_can_be_shown(browser, bare, tmp_path):
    with Server(bare.env, tmp_path) as server:
        for _ in range(23):
            server.submit(GATE)
        page = logged_in(browser, server)
        expect(page.locator("#calls")).to_contain_text("3 more need you")
        page.get_by_role("link", name="Show all 23").click()
        expect(page.locator(".call")).to_have_count(23)
