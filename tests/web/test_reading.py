"""In Chromium, after a plain `greenloop run` has exited: the work can be read and found, and a job is checked."""

import json
import re
import shutil
from threading import Event

import pytest

from tests.harness import LIST, SLUG_CODE, SLUG_TEST, any_task, until, writes
from tests.web.server import Server, chromium
from workers.testing import by_task, call, finish, hang, say, together, write

pytestmark = pytest.mark.heavy
LONG_LINE = f"WORDS = '{'a' * 900}the middle{'z' * 900}'\n"
DETAILS = f"Keep it {'very ' * 80}plain."
READS = together(*(call("read_file", path="shop/prices.py", lines=n + 1) for n in range(45)))


@pytest.fixture
def expect():
    playwright = pytest.importorskip("playwright.sync_api")
    if not shutil.which("chromium"):
        pytest.skip("It needs Chromium.")
    playwright.expect.set_options(timeout=180_000)
    return playwright.expect


def script(model):
    """A large change for slugify, with a long transcript. The tasks that sign something wait for a person."""
    usual = any_task()
    fixture = "".join(f"row {n}\n" for n in range(2100))
    tests = writes({"tests/a_fixture.txt": fixture, "tests/test_slug.py": SLUG_TEST}, interface="slugify(text)")
    png = call("run", command=r"printf '\211PNG\0\1' > shop/logo.png")
    code = together(write("shop/größe.txt", LONG_LINE), write("shop/slug.py", SLUG_CODE), png, finish("Add it."))
    plans = {"slugify": [READS, READS, finish()], "Sign": finish("Legal must. " * 80, kind="person")}
    model.script(
        **usual
        | {
            "planner": by_task(plans | {"": finish()}),
            "test_maker": by_task({"slugify": tests, "": usual["test_maker"]}),
            "coder": by_task({"slugify": code, "": usual["coder"]}),
        }
    )


def test_what_a_run_left_is_read_and_found_and_a_new_job_is_checked(expect, local_project, model, tmp_path):
    project = local_project
    script(model)
    old = "".join(f"- [x] Old {n}\n" for n in range(110))
    done = project.run(f"{old}- [ ] Add slugify\n  {DETAILS}\n- [ ] Sign one\n- [ ] Sign two\n")
    assert done.statuses == ["done", "waiting", "waiting"], done.err
    run, (task, one, two) = done.json["session"], (each["session"] for each in done.tasks)
    with Server(project.env, tmp_path) as server, chromium() as browser:
        page = browser.new_context(base_url=server.url, viewport={"width": 375, "height": 740}).new_page()
        page.set_default_timeout(60_000)
        trouble = []
        page.on("pageerror", lambda error: trouble.append(error))
        log_in(expect, page, server)
        search(expect, page, project)
        read_the_task(expect, page, project, task)
        page_through_the_transcript(expect, page, task)
        filter_the_run(expect, page, run)
        type_while_cards_move(expect, page, one, two)
        job = submit_a_job(expect, page, project, server)
        hold_a_place_in_a_growing_transcript(expect, page, model, server, project)
        assert trouble == []
    assert project.greenloop("apply", task, "--json").json["branch"] == "greenloop/tasks"
    assert "- [x] Add slugify" in (project.root / LIST).read_text()
    assert project.greenloop("apply", f"{job}-1", "--json").json["branch"] == f"greenloop/{job}"
    assert "shop/größe.txt  (new, +1 -0)" in project.greenloop("show", task).out


def redraw(page, change=lambda html: html):
    """Has the page ask for itself again, and waits until it shows the answer."""

    def answer(route):
        cookies = {"cookie": route.request.all_headers()["cookie"]}
        html = change(route.fetch(headers=cookies).text())
        route.fulfill(body=html.replace("<title>", "<title>Redrawn", 1), content_type="text/html")

    page.evaluate("document.title = ''")
    page.route(lambda url: "/v1/" not in url, answer)
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    page.wait_for_function("() => document.title.startsWith('Redrawn')")
    page.unroute_all(behavior="wait")


def log_in(expect, page, server):
    page.goto("/login")
    page.goto(f"/login#{server.token}")
    page.wait_for_url(f"{server.url}/")
    expect(page.locator(".call").first).to_contain_text("/project")
    page.context.clear_cookies()
    page.goto("/sessions?status=waiting&q=sign+ONE#main")
    page.get_by_label("Token").fill(server.token)
    page.keyboard.press("Enter")
    expect(page.locator(".rows a")).to_have_text(["Sign one"])
    assert page.url.endswith("/sessions?status=waiting&q=sign+ONE#main")


def search(expect, page, project):
    page.goto("/sessions")
    page.get_by_role("searchbox").fill("project slugify")
    page.keyboard.press("Enter")
    expect(page.locator(".rows a")).to_have_text(["Add slugify"])
    expect(page.locator(".rows li")).to_contain_text(f"{project.root.parent.name}/project")
    page.locator(".rows a").click()


def read_the_task(expect, page, project, task):
    expect(page.locator("#task")).to_contain_text(DETAILS)
    expect(page.locator("#taking")).to_contain_text("greenloop apply greenloop/tasks")
    assert [" ".join(each.split()) for each in page.locator("#files li").all_text_contents()] == [
        "shop/größe.txt new +1 -0",
        "shop/logo.png new, binary",
        "shop/slug.py new +2 -0",
        "tests/a_fixture.txt test, new +2,100 -0",
        "tests/test_slug.py test, new +5 -0",
    ]
    shown = page.locator("#diff").inner_text()
    assert LONG_LINE.strip() in shown and "def test_slugify" in shown
    assert "row 0" not in shown and "literal" not in shown
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    page.locator("#files").get_by_text("a_fixture").click()
    expect(page.locator("#diff").get_by_text("+row 2099")).to_be_visible()


def first_in_view(page):
    """The number of the first entry that the transcript's box shows."""
    found = """box => [...box.querySelectorAll('[id^=entry-]')].find(
        each => each.getBoundingClientRect().bottom > box.getBoundingClientRect().top + 20).id"""
    return int(page.locator(".transcript").evaluate(found).removeprefix("entry-"))


def page_through_the_transcript(expect, page, task):
    page.goto(f"/sessions/{task}?start=0")
    assert first_in_view(page) == 0
    page.get_by_role("link", name="Later").click()
    page.wait_for_url(re.compile("start=80"))
    assert first_in_view(page) == 80


def filter_the_run(expect, page, run):
    page.goto(f"/sessions/{run}")
    expect(page.locator("#parts [aria-current]")).to_have_text("101\N{EN DASH}113")
    with page.expect_request(re.compile(rf"/sessions/{run}\?start=100$")):
        redraw(page)
    page.locator("#by-status").get_by_role("link", name="waiting").click()
    expect(page.locator("#rows a")).to_have_text(["Sign one", "Sign two"])


def type_while_cards_move(expect, page, one, two):
    def swapped(html):
        first, second = (re.search(rf'(?s)<article[^>]*id="call-{id}".*?</article>', html)[0] for id in (one, two))
        return re.sub("|".join(map(re.escape, (first, second))), lambda m: second if m[0] == first else first, html)

    page.goto("/")
    assert page.locator(f"#call-{one}").inner_text().count("Legal must.") < 40
    boxes = [page.locator(f"#call-{id}").get_by_role("textbox") for id in (one, two)]
    for id, box in zip((one, two), boxes, strict=True):
        page.locator(f"#call-{id} .asking summary").click()
        box.fill(id)
    for change in (swapped, str):
        redraw(page, change)
        page.keyboard.type("!")
    assert [box.input_value() for box in boxes] == [one, f"{two}!!"]


def submit_a_job(expect, page, project, server):
    def refused(label, typed, said):
        page.get_by_label(label).fill(typed)
        page.get_by_role("button", name="Submit").click()
        expect(page.locator("#mistake")).to_contain_text(said)
        expect(page.get_by_label(label)).to_be_focused()

    def lose_the_answer(route):
        sent.append(server.post("/v1/dashboard/jobs", json=json.loads(route.request.post_data)).json()["id"])
        route.abort()

    hook, sent = project.root / ".git/hooks/commit-msg", []
    hook.write_text('#!/bin/sh\necho "Hooked: yes" >> "$1"\n')
    hook.chmod(0o755)
    page.goto("/new")
    page.get_by_label("Task").fill("Sign three")
    refused("Repository", f"{project.root}x", f"There is no folder {project.root}x.")
    page.get_by_label("Repository").fill(str(project.root))
    refused("Branch to build on", "mian", 'no branch or commit "mian". Did you mean "main"?')
    page.get_by_label("Branch to build on").fill("main")
    page.route("**/v1/dashboard/jobs", lose_the_answer, times=1)
    page.get_by_role("button", name="Submit").click()
    expect(page.locator("#toast")).to_contain_text("did not answer")
    expect(page.get_by_label("Task")).to_have_value("Sign three")
    page.get_by_label("Task").fill("Add beta")
    page.get_by_role("button", name="Submit").click()
    expect(page.locator("#taking")).to_be_visible()
    job = page.url.rpartition("/")[2]
    assert [job] != sent and f"greenloop apply greenloop/{job}" in page.locator("#taking").inner_text()
    made = project.git("log", "-1", "--format=%ae %B", f"greenloop/{job}")
    assert made.startswith("test@example.invalid") and "Hooked: yes" in made
    return job


def hold_a_place_in_a_growing_transcript(expect, page, model, server, project):
    go = Event()
    model.script(planner=[READS, READS, hang(go, READS), together(say("All read."), call("list_files")), hang()])
    form = {"key": "k", "repo": str(project.root), "task": "Add gamma"}
    job = server.post("/v1/dashboard/jobs", json=form).json()["id"]
    until(lambda: any("gamma" in each.task and each.turn == 2 for each in model.requests), 120)
    page.goto(f"/sessions/{job}-1")
    page.locator(".transcript").evaluate("box => box.scrollTop = 200")
    reading = first_in_view(page)
    go.set()
    expect(page.locator("#transcript")).to_contain_text("All read.")
    assert first_in_view(page) == reading
    page.get_by_role("button", name="Pause").focus()
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Resume")).to_be_focused()
    server.post(f"/v1/sessions/{job}/cancel")
    until(lambda: server.status(job) == "cancelled", 60)
