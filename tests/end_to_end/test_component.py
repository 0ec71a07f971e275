"""`greenloop component`, from a design document to a commit and a pull request."""

import pytest

from orchestrator.runs.components import design_request, has_built
from tests.harness import SLUG_CODE, SLUG_TEST, WRONG_CODE, any_task, honest, writes
from workers.agent.reading import page
from workers.testing import by_task, call, finish, in_turn, together, write

DESIGN = "# Slug\n\nTurns a title into a slug.\n\n## API\n\n- [ ] `slugify(text)`\n"
TESTS = writes({"tests/test_slug.py": SLUG_TEST}, interface="shop.slug.slugify(text)")
NO_FIXTURES = finish("None is missing.")


def building(**agents):
    reading = finish("Makes slugs.", subject="Add slugs for titles", test_assertions=["Spaces become hyphens."])
    return honest(**{"planner": reading, "test_maker": in_turn(*[NO_FIXTURES, TESTS] * 2)} | agents)


def build(project, *arguments, design=DESIGN):
    project.write({"docs/slug.md": design})
    return project.greenloop("component", "docs/slug.md", "--json", *arguments)


def without_estimate(run):
    """Its JSON as a later command gives it, which has nothing left to estimate."""
    return {name: value for name, value in run.json.items() if name != "estimate"}


@pytest.mark.heavy
def test_a_design_becomes_one_commit_by_way_of_every_step(project, model, client):
    model.script(
        **building(
            test_maker=in_turn(writes({"tests/data/titles.txt": "A title\n"}, summary="Use titles.txt."), TESTS),
            coder=in_turn(
                [
                    call("read_file", path="tests/test_slug.py"),
                    writes({"shop/slug.py": WRONG_CODE, "tests/test_slug.py": ""}),
                ],
                writes({"shop/slug.py": SLUG_CODE}, summary="Join the words with hyphens."),
            ),
        )
    )
    run = build(project)
    assert run.status == 0, run.err
    branch, shown = run.json["branch"], project.show(run.only_task["session"])
    assert branch == f"greenloop/{run.json['session']}"
    assert list(dict.fromkeys(each["step"] for each in shown["history"])) == [
        *("initialize", "read-component-design", "analyze-and-generate-fixtures", "generate-tests"),
        *("generate-implementation", "run-tests", "fix-test-failures", "finalize"),
    ]
    (message,) = project.landed()
    assert message.startswith("Add slugs for titles\n\nJoin the words with hyphens.\n")
    assert project.git("diff", "--name-only", "main", branch).split() == [
        "shop/slug.py",
        "tests/data/titles.txt",
        "tests/test_slug.py",
    ]
    assert DESIGN.strip() in model.requests[0].task
    assert "Spaces become hyphens." in model.requests_of("test-maker")[-1].text
    assert model.requests_of("coder")[1].results == [page(SLUG_TEST)]
    assert [block["path"] for block in shown["guard_blocks"]] == ["tests/test_slug.py"]
    assert "'Hello World' == 'hello-world'" in model.requests_of("coder")[-1].text

    paid, again = len(model.requests), build(project)
    assert (again.status, again.json, len(model.requests)) == (0, without_estimate(run), paid)
    assert "nothing is spent" in again.err

    def is_built_anew(**arguments):
        request = design_request(str(project.root), "docs/slug.md", **arguments)
        return not (request.once and has_built(client.store, client.session(run.json["session"]), request))

    assert is_built_anew(again=True) and is_built_anew(workflow="tdd")
    project.write({"docs/slug.md": f"{DESIGN}Keep digits.\n"})
    assert is_built_anew()
    project.write({"docs/slug.md": DESIGN})
    project.git("branch", "-D", branch)
    assert is_built_anew()
    project.git("merge", "-q", run.only_task["commit"])
    assert not is_built_anew()


def test_three_rounds_of_the_same_failures_escalate_early(project, model):
    model.script(**building(coder=writes({"shop/slug.py": WRONG_CODE})))
    run = build(project)
    assert (run.status, model.steps_of("coder"), model.steps_of("diagnostician")) == (3, 3, 1)


@pytest.mark.heavy
def test_the_fix_loop_has_a_limit_and_goes_on_after_approval(project, model):
    project.configure("[limits]\nfixes = 1")
    wrong = [writes({"shop/slug.py": f"def slugify(text):\n    return '{n}'\n"}) for n in range(2)]
    model.script(**building(coder=in_turn(*wrong, writes({"shop/slug.py": SLUG_CODE}))))
    first = build(project)
    assert (first.status, model.steps_of("coder")) == (3, 2)
    project.greenloop("approve", first.only_task["session"])
    second = build(project)
    assert (second.status, second.json["session"], len(project.landed())) == (0, first.json["session"], 1)


def test_existing_tests_and_fixtures_cannot_be_changed_as_no_reviewer_could_agree(project, model):
    old = (project.root / "tests/test_prices.py").read_text()
    weaken, restore = write("tests/test_prices.py", old.replace("== 42", "")), write("tests/test_prices.py", old)
    fixtures = [together(weaken, finish()), together(restore, finish())]
    model.script(**building(test_maker=in_turn(fixtures, together(weaken, TESTS), together(restore, TESTS))))
    run = build(project)
    assert run.statuses == ["done"]
    assert "Only add what is missing" in model.requests_of("test-maker")[1].results[-1]
    assert "no reviewer to agree" in model.requests_of("test-maker")[-1].text
    assert project.on_branch("tests/test_prices.py", run.json["branch"]) == old


@pytest.mark.heavy
def test_a_folder_is_built_in_the_order_of_its_dependencies_and_a_failure_blocks_its_dependents(project, model):
    project.write(
        {
            "design/a.md": "# Cart\n\n## Dependencies\n- [Money](z.md)\n\nAdd cart",
            "design/b.md": "# Bill\n\nDepends on: tax\n\nAdd bill",
            "design/tax.md": "# Tax\n\nAdd tax",
            "design/z.md": "# Money\n\nAdd money",
        }
    )
    scripts = any_task()
    model.script(
        **scripts
        | {"test_maker": in_turn(finish(), scripts["test_maker"])}
        | {
            "coder": by_task({"# Tax": finish(), "": scripts["coder"]}),
            "diagnostician": finish(cause="rules", fix="No."),
        }
    )
    run = project.greenloop("component", "design", "--json", "--autonomy", "autonomous")
    assert [(task["text"].split()[-1], task["status"]) for task in run.tasks] == [
        ("design/z.md", "done"),
        ("design/tax.md", "stuck"),
        ("design/a.md", "done"),
        ("design/b.md", "blocked"),
    ]
    assert run.status == 1
    project.git("merge", "-q", run.json["branch"])
    paid, again = len(model.requests), project.greenloop("component", "design", "--json", "--autonomy", "autonomous")
    assert (again.status, again.json, len(model.requests)) == (1, without_estimate(run), paid)


@pytest.mark.parametrize(
    ("files", "design", "said"),
    [
        ({}, "d.md", "There is no design at d.md"),
        ({"d.md": "\ufeff \n"}, "d.md", "d.md is empty"),
        ({"d.md": "x" * 200_001}, "d.md", "longer than 200,000"),
        ({"d/a.md": "Depends on: b", "d/b.md": "Depends on: a"}, "d", "cycle: d/a.md -> d/b.md -> d/a.md"),
    ],
    ids=["missing", "empty", "oversized", "cycle"],
)
def test_a_bad_design_is_refused_before_any_model_call(project, model, files, design, said):
    project.write(files)
    run = project.greenloop("component", design)
    assert (run.status, run.err.count("\n"), model.requests) == (2, 1, [])
    assert said in run.err


@pytest.mark.heavy
def test_a_job_names_a_design_in_the_repository(project, model, client):
    project.commit({"docs/slug.md": DESIGN})
    model.script(**building())
    jobs = [
        client.submit(workflow="component", repo=str(project.root), input={"design": path})
        for path in ("docs/slug.md", "no.md")
    ]
    built, refused = (client.wait(job, timeout=60) for job in jobs)
    assert (built.status, refused.status, model.steps_of("planner")) == ("done", "failed", 1)
    assert DESIGN.strip() in model.requests[0].text
    assert "no design at no.md" in refused.hold.reason
    typed = project.greenloop("submit", "--workflow", "component", "--input", "design=no.md")
    assert (typed.status, typed.out, "no design at no.md" in typed.err) == (2, "", True)
