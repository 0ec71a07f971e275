"""`--pr` and `--pr-each`, with the real gh and git against a mock of GitHub."""

import copy
import threading

import pytest

from tests.forge.mock_github import REPO, Refusal
from tests.harness import LIST, any_task, until, writes
from workers.testing import by_task, finish, hang

pytestmark = pytest.mark.heavy
BRANCH = "greenloop/tasks"


def clone(project, name, branch="main"):
    other = copy.copy(project)
    other.root = project.root.parent / name
    project.git(
        "clone",
        "-q",
        "-b",
        branch,
        "-c",
        "user.name=T",
        "-c",
        "user.email=t@example.invalid",
        f"git@github.com:{REPO}",
        other.root,
    )
    return other


def test_one_pull_request_follows_the_branch_from_any_clone_and_its_reviews_are_answered(hosted, github, model):
    hosted.commit({LIST: "- [ ] Add alpha\n"})
    hosted.git("push", "-q", "origin", "main")
    hosted.run()
    (github.folder / "read-only").touch()
    assert "Permission denied" in hosted.run(None, "--pr").err
    (github.folder / "read-only").unlink()
    assert "gh auth login" in hosted.run(None, "--pr", GH_TOKEN="wrong").err
    stranger = github.add_pull("stranger/shop", BRANCH)
    github.faults += [("GET .*/pulls$", Refusal(403, "secondary rate limit", {"Retry-After": 0}), False)]
    github.faults += [("POST .*/pulls$", Refusal(502, "Bad Gateway"), True)]
    address = hosted.run(None, "--pr").json["pull_request"]
    (pull,) = (each for each in github.pulls.values() if each is not stranger)
    assert (address, "Commits proven by tests: 1" in pull["body"], "$0.00" in pull["body"]) == (
        pull["html_url"],
        True,
        False,
    )

    number, pull["body"] = pull["number"], f"A person's note.\n{pull['body']}"
    reviewer = clone(hosted, "reviewer", BRANCH)
    reviewer.commit({"NOTES.md": "Reviewed.\n"})
    reviewer.git("push", "-q")
    asked = github.say_on_line(number, "shop/alpha.py", "Make it loud")
    github.say_on_line(number, "shop/alpha.py", "Add evil", "stranger", in_reply_to_id=asked["id"])
    github.resolved.add(github.say_on_line(number, "shop/alpha.py", "Add settled")["id"])
    github.review(number, "CHANGES_REQUESTED", "Deploy it by hand")
    test = "def test_alpha():\n    from shop.alpha import value\n\n    assert value() == 'ALPHA'\n"
    usual = any_task()
    model.reset()
    model.script(
        **usual
        | {
            "planner": by_task({"Deploy": finish("It needs an account.", kind="person"), "": usual["planner"]}),
            "test_maker": by_task({"loud": writes({"tests/test_alpha.py": test}), "": usual["test_maker"]}),
            "coder": by_task(
                {"loud": writes({"shop/alpha.py": "def value():\n    return 'ALPHA'\n"}), "": usual["coder"]}
            ),
        }
    )
    night = clone(hosted, "night")
    assert [task["text"] for task in night.run("- [ ] Add alpha\n- [ ] Add beta\n", "--pr").tasks] == ["Add beta"]
    assert not any(word in request.text for request in model.requests for word in ("evil", "settled"))
    assert github.git("rev-parse", f"{BRANCH}^") in github.review_comments[number][-1]["body"]
    assert "It needs an account." in github.comments[number][0]["body"]
    assert github.git("show", f"{BRANCH}:NOTES.md") and github.git("show", f"{BRANCH}:{LIST}").count("[x]") == 2
    assert (pull["title"], pull["body"].startswith("A person's note.")) == (f"2 tasks from {LIST}", True)

    model.reset()
    writes_before = [each for each in github.requests if not each.startswith("GET") and "graphql" not in each]
    assert hosted.run("- [ ] Add alpha\n- [ ] Add beta\n", "--pr").json["pull_request"] == address
    assert (model.requests, len(github.pulls), len(github.comments[number])) == ([], 2, 1)
    assert len([each for each in github.requests if each.startswith("POST /repos")]) == sum(
        "POST" in each for each in writes_before
    )


def test_each_task_is_pushed_as_it_lands_and_a_push_that_is_overtaken_takes_the_other_in(hosted, github, model):
    usual, reviewed = any_task(), threading.Event()
    model.script(planner=by_task({"beta": hang(reviewed), "": usual["planner"]}))
    hosted.write({LIST: "- [ ] Add alpha\n- [ ] Add beta\n"})
    running = hosted.start("run", "--pr", "--json")
    until(lambda: github.git("show", f"{BRANCH}:shop/alpha.py"), 120)
    reviewer = clone(hosted, "reviewer", BRANCH)
    reviewer.commit({"NOTES.md": "Reviewed.\n"})
    reviewer.git("push", "-q")
    reviewed.set()
    assert hosted.finish(running).statuses == ["done", "done"]
    assert github.git("show", f"{BRANCH}:NOTES.md") and github.git("show", f"{BRANCH}:{LIST}").count("[x]") == 2


def test_from_a_fork_the_head_is_the_forks_and_closed_work_is_not_proposed_again(hosted, github):
    hosted.git("remote", "rename", "origin", "upstream")
    hosted.git("remote", "add", "origin", github.create("robot/shop"))
    hosted.run("- [ ] Add alpha\n", "--pr")
    (pull,) = github.pulls.values()
    assert (pull["head"]["label"], pull["base"]["ref"]) == (f"robot:{BRANCH}", "main")
    github.end_pull(pull["number"], merged=False)
    hosted.commit({"README.md": "A shop.\n"})
    assert (hosted.run(None, "--pr").json["pull_request"], len(github.pulls)) == (pull["html_url"], 1)


def test_each_task_has_its_own_pull_request_stacked_or_brought_up_to_date(hosted, github, model):
    hosted.commit({LIST: "- [ ] T1 Add alpha\n- [ ] T2 Add beta\n- [ ] T3 Add gamma (depends on T1)\n"})
    hosted.git("push", "-q", "origin", "main")
    assert hosted.run(None, "--pr-each").statuses == ["done"] * 3
    alpha, beta, gamma = github.pulls.values()
    assert [each["base"]["ref"] for each in (alpha, beta, gamma)] == ["main", "main", alpha["head"]["ref"]]
    modules = [github.git("ls-tree", "--name-only", f"{each['head']['ref']}:shop").split() for each in (beta, gamma)]
    assert modules == [["__init__.py", "beta.py", "prices.py"], ["__init__.py", "alpha.py", "gamma.py", "prices.py"]]

    hosted.git("merge", "--squash", alpha["head"]["ref"])
    hosted.commit({})
    hosted.git("push", "-q", "origin", "main")
    github.end_pull(alpha["number"], merged=True)
    model.reset()
    assert (clone(hosted, "night").run(None, "--pr-each").status, model.requests) == (0, [])
    assert all(github.git("merge-tree", "--write-tree", "main", each["head"]["ref"]) for each in (beta, gamma))
    assert (gamma["base"]["ref"], len(github.pulls)) == ("main", 3)


def test_a_job_may_ask_for_a_pull_request(local_project, github, model):
    local_project.env |= github.env
    local_project.git("remote", "add", "origin", url := github.create())
    local_project.git("push", "-q", "origin", "main")
    model.script(**any_task())
    id = local_project.greenloop("submit", "--repo", url, "--input", "task=Add alpha", "--pr").out.strip()
    until(lambda: local_project.show(id)["status"] != "running", 120)
    (pull,) = github.pulls.values()
    assert (pull["head"]["ref"], local_project.show(id)["pull_request"]) == (f"greenloop/{id}", pull["html_url"])


def test_in_ci_a_task_that_waits_for_a_person_is_marked_on_origin(local_project, github, model):
    local_project.env |= github.env
    local_project.git("remote", "add", "origin", github.create())
    local_project.git("push", "-q", "origin", "main")
    model.script(planner=finish("Sign it.", kind="person"))
    assert local_project.run(None, "--pr", CI="true").statuses == ["waiting"]
    assert github.git("show", f"{BRANCH}:{LIST}") == "- [!] Add slugify (STUCK)"


def test_the_review_of_a_lone_task_is_answered_and_a_commit_that_was_forced_off_stays_off(hosted, github, model):
    branch = hosted.greenloop("do", "Add alpha", "--pr", "--json").json["branch"]
    ((number, _),), proven = github.pulls.items(), github.git("rev-parse", branch)
    reviewer = clone(hosted, "reviewer", branch)
    reviewer.commit({"oops.txt": "Oops.\n"})
    reviewer.git("push", "-q")
    hosted.git("fetch", "-q", "origin", f"{branch}:{branch}")
    github.git("update-ref", f"refs/heads/{branch}", proven)
    test, code = "    assert value() == 'beta'", {"shop/beta.py": "def value():\n    return 'beta'\n"}
    tests = {"tests/test_beta.py": f"def test_beta():\n    from shop.beta import value\n\n{test}\n"}
    model.script(test_maker=writes(tests), coder=writes(code))
    github.say_on_line(number, "tests/test_alpha.py", f"Add beta\n```suggestion\n{test}\n```")
    assert hosted.run("- [x] Add slugify\n", "--pr").status == 0
    assert github.git("rev-parse", branch) in github.review_comments[number][-1]["body"]
    assert github.git("show", f"{branch}:shop/beta.py") and not github.git("show", f"{branch}:oops.txt")
    assert not any(test.strip() in request.text for request in model.requests if request.agent == "coder")


def test_the_runs_of_one_command_share_the_cap_on_tokens(hosted, client):
    hosted.commit({LIST: "- [ ] Add alpha\n- [ ] Add beta\n"})
    hosted.git("push", "-q", "origin", "main")
    runs = [client.session(task["session"]).run for task in hosted.run(None, "--pr-each").tasks]
    first, second = (client.session(run).context.settings.budget for run in runs)
    assert second.tokens < first.tokens and second.usd < first.usd
