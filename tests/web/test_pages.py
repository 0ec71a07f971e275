"""The dashboard's pages, and that they agree with the commands and the API."""

import re
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from orchestrator.web.graph import lay_out
from orchestrator.workflows import BUILT_IN, built_in
from tests.harness import LIST, SLUG_CODE, any_task, honest, until, writes
from tests.web.server import GATE, Server, metrics
from workers.testing import call, finish, hang, passed, say, together

MARKUP = "<marquee onstart=x>@someone ``` [a](b) `c"


class Tags(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.names, self.attributes, self.text = set(), [], ""
        self.feed(page)

    def handle_starttag(self, name, attributes):
        self.names.add(name)
        self.attributes += attributes

    def handle_data(self, text):
        self.text += text


def test_the_command_the_api_the_pages_the_report_and_the_metrics_give_one_account(server, project, model):
    code = writes({"shop/slug.py": f"{SLUG_CODE}# {MARKUP}\n"}, summary=f"{MARKUP}\n```\n# Heading")
    blocked = together(say(MARKUP), call("write_file", path="tests/test_mine.py", content=""))
    model.script(**honest(planner=finish(MARKUP), coder=[blocked, code], reviewer=passed()))
    before = metrics(server)
    done = project.run(f"- [x] T1 Old\n- [ ] T2 Add slugify {MARKUP} (depends on T1)\n")
    run, task, usage = done.json["session"], done.only_task["session"], done.json["usage"]
    assert "greenloop serve" in done.err

    account = server.get(f"/v1/sessions/{task}").json()
    assert account == project.show(task)
    assert account["path"] == ["planner", "test-maker", "red", "coder", "green", "reviewer", "land", "done"]
    assert sum(each["usd"] for each in account["attempts"]) == pytest.approx(usage["usd"]) != 0
    assert all(each["queued"] <= each["began"] <= each["ended"] for each in account["attempts"])

    pages = {path: server.get(path).text for path in ("/", "/sessions", f"/sessions/{run}", f"/sessions/{task}")}
    for tags in map(Tags, pages.values()):
        assert "marquee" not in tags.names
        assert not [value for name, value in tags.attributes if name in ("src", "href") and "//" in value]
    assert "2 of 2 tasks" in Tags(pages[f"/sessions/{run}"]).text
    text = Tags(pages[f"/sessions/{task}"]).text
    for words in (f"+# {MARKUP}", "could not be loaded", "2 tests passed", "PASS", "tests/test_mine.py", "tried to"):
        assert words in text
    assert re.findall(r'class="lit \w+" data-step="(\w+)"', pages[f"/sessions/{task}"]) == ["done"]

    report = project.greenloop("report", run).out
    assert report == server.get(f"/v1/sessions/{task}/report").text
    assert done.only_task["commit"][:10] in report
    assert account["evidence"] in report
    prose = re.sub(r"(?s)<code.*?</code>", "", MarkdownIt().render(report))
    assert "@someone" in report
    assert not re.search("someone|marquee|Heading|href", prose)

    def grown(*name):
        return metrics(server).get(name, 0) - before.get(name, 0)

    until(lambda: grown("greenloop_sessions_ended_total", "run", "done") == 1)
    assert grown("greenloop_dollars_total") == pytest.approx(usage["usd"])
    assert grown("greenloop_tokens_total", "output") == usage["output_tokens"]
    assert grown("greenloop_attempts_total", "reviewer", "pass") == 1
    assert (
        grown("greenloop_step_seconds_count", "planner") == grown("greenloop_queue_wait_seconds_count", "planner") == 1
    )


def test_a_job_names_its_commit_and_a_red_by_a_missing_import_is_shown_as_weak(server, project, model):
    model.script(**any_task())
    id = server.post("/v1/sessions", json={"repo": str(project.root), "input": {"task": "Add one"}}).json()["id"]
    until(lambda: server.status(id) == "done", 120)
    assert server.get(f"/v1/sessions/{id}").json()["commit"] == project.git("rev-parse", f"greenloop/{id}").strip()
    card = server.get(f"/sessions/{id}-1").text.partition("Without the change")[2].partition("With the change")[0]
    assert "Weak: the tests failed only for a missing import" in card


def test_a_long_list_is_shown_in_parts_and_its_report_counts_what_was_not_taken_up(server, project, model):
    model.script(planner=hang())
    done = "".join(f"- [x] T{n} Old\n" for n in range(1, 111))
    early = "".join(f"- [ ] T{n} Early\n" for n in range(111, 161))
    late = "".join(f"- [ ] T{n} Late (depends on T111-T160)\n" for n in range(161, 251))
    project.write({LIST: done + early + late})
    started = project.run(None, "--detach")
    run = started.json["session"]
    assert "greenloop serve" in started.err
    until(lambda: model.requests, 120)
    first, last = (server.get(f"/sessions/{run}{query}").text for query in ("", "?start=200"))
    assert re.findall(r'<li id="line-(\d+)"', first + last) == [str(n) for n in range(101, 251)]
    assert (last.count('after <a href="?start=100#line-'), last.count("and 47 more")) == (150, 50)
    assert "- Tasks: 1 running\n- Not taken up: 139 open tasks" in server.get(f"/v1/sessions/{run}/report").text


def test_the_report_of_a_job_with_no_repository_says_what_it_waits_for(server):
    assert "Go on?" in server.get(f"/v1/sessions/{server.submit(GATE)}/report").text


@pytest.mark.heavy
def test_in_local_mode_a_run_whose_command_was_killed_is_shown_as_paused(local_project, model, tmp_path):
    model.script(planner=hang())
    with Server(local_project.env, tmp_path) as server:
        command = local_project.start("run")
        run = until(lambda: model.requests, 120)[0].session.partition("-")[0]
        assert server.status(run) == "running"
        command.kill()
        until(lambda: server.status(run) == "paused", 60)


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_graph_has_every_step_in_a_place_of_its_own(name):
    nodes = lay_out(workflow := built_in(name), []).nodes
    assert {node.name for node in nodes} >= {*workflow.steps, "done", "stuck"}
    assert len({(node.x, node.y) for node in nodes}) == len(nodes)
    assert [node.name for node in nodes if node.column == 0][-2:] == [*(workflow.doing("land") or ["draft"]), "done"]
