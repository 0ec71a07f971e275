"""The dashboard in Chromium, the API under schemathesis, and the alert rules under Prometheus."""

import shutil
import subprocess

import pytest

from tests.harness import BIN, ROOT, honest
from tests.web.server import GATE, Server, chromium, logged_in
from workers.testing import call, fail, hang, say, together

pytestmark = pytest.mark.heavy


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not shutil.which("chromium"):
        pytest.skip("It needs Chromium.")
    playwright.expect.set_options(timeout=180_000)
    with chromium() as browser:
        yield browser


def test_a_person_submits_a_job_watches_it_live_and_steers_it_on_a_phone(browser, server, project, model):
    from playwright.sync_api import expect

    def press(words):
        page.get_by_role("button", name=words, exact=True).click()

    model.script(**honest(reviewer=fail("No <b>docstring</b>.")))
    page = browser.new_context(base_url=server.url, viewport={"width": 360, "height": 740}).new_page()
    trouble = []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("console", lambda said: "Content Security" in said.text and trouble.append(said.text))
    page.on("request", lambda request: request.url.startswith(server.url) or trouble.append(request.url))
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto("/new")
    page.get_by_label("Token").fill(server.token)
    page.keyboard.press("Enter")
    page.get_by_label("Task").fill("Add slugify")
    page.get_by_label("Repository").fill("nowhere")
    press("Submit")
    expect(page.locator("#mistake")).to_contain_text("absolute path")
    page.get_by_label("Repository").fill(str(project.root))
    press("Submit")
    page.locator("#tasks").get_by_role("link", name="Add slugify").click(timeout=60_000)

    expect(page.locator(".graph .lit")).to_have_attribute("data-step", "approval")
    expect(page.locator("#verdicts")).to_contain_text("No <b>docstring</b>.")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.get_by_text("Modify…").focus()
    page.keyboard.press("Enter")
    page.keyboard.press("Tab")
    page.get_by_label("Your fix").fill("Write a doc")
    task = page.url.rpartition("/")[2]
    # The page is drawn again under a half-typed answer.
    server.post(f"/v1/sessions/{task}/pause")
    expect(page.get_by_role("button", name="Resume")).to_be_visible()
    page.keyboard.type("string.")
    press("Resume")
    expect(page.get_by_role("button", name="Resume")).to_be_hidden()
    model.script(planner=[together(say("Thinking it over."), call("list_files", pattern="*")), hang()])
    press("Approve with this fix")
    expect(page.locator("#transcript")).to_contain_text("Thinking it over.")
    assert server.get(f"/v1/sessions/{task}").json()["decided"]["action"]["fix"] == "Write a docstring."
    press("Pause")
    expect(page.locator(".top .badge")).to_have_text("paused")
    press("Cancel")
    expect(page.locator(".top .badge")).to_have_text("cancelled")
    assert trouble == []


def test_the_overview_starts_empty_puts_questions_first_and_says_when_the_server_is_gone(browser, bare, tmp_path):
    from playwright.sync_api import expect

    with Server(bare.env, tmp_path) as server:
        page = logged_in(browser, server, color_scheme="dark")
        expect(page.get_by_text("No runs yet")).to_be_visible()
        id = server.submit(GATE)
        expect(page.get_by_role("heading", level=1)).to_have_text("1 thing needs you")
        page.get_by_text("Reject…").click()
        page.get_by_role("button", name="Reject").click()
        page.locator("#runs").filter(has_text="stuck").get_by_role("link").click()
        page.get_by_text("Retry…").click()
        page.get_by_role("button", name="Retry").click()
        page.get_by_role("button", name="Approve").click()
        expect(page.locator(".top .badge")).to_have_text("done")
        assert server.status(id) == "done"
    expect(page.get_by_role("status")).to_be_visible()


def test_schemathesis_finds_no_server_error_and_no_answer_that_breaks_the_schema(bare, tmp_path):
    pytest.importorskip("schemathesis")
    with Server(bare.env, tmp_path) as server:
        for _ in range(5):
            server.submit(GATE)
        checks = "not_a_server_error,response_schema_conformance,status_code_conformance"
        # The event stream never ends. No worker runs here, so no job's repository is ever opened.
        options = f"--checks {checks} --exclude-path /v1/events --max-examples 30 --seed 1 --phases coverage,fuzzing"
        command = [BIN / "schemathesis", "run", f"{server.url}/openapi.json", *options.split()]
        command += ["--suppress-health-check", "all", "--header", f"Authorization: Bearer {server.token}"]
        done = subprocess.run(command, cwd=tmp_path, env={"NO_PROXY": "*"}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr
    assert "Traceback" not in server.log.read_text()


@pytest.mark.skipif(not shutil.which("prometheus"), reason="It needs Prometheus.")
def test_prometheus_takes_the_alert_rules(tmp_path):
    shutil.copy(ROOT / "deploy/alerts.yml", tmp_path)
    (tmp_path / "prometheus.yml").write_text("rule_files: [alerts.yml]")

    def starts():
        command = ["prometheus", "--config.file=prometheus.yml", "--web.listen-address=127.0.0.1:0"]
        with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
            ready = any("Server is ready" in line for line in process.stderr)
            process.kill()
        return ready

    assert starts()
    (tmp_path / "alerts.yml").write_text((ROOT / "deploy/alerts.yml").read_text().replace("max(", "most("))
    assert not starts()
