"""What lands is what the user's own `git add` would store."""

import pytest

from tests.harness import LIST, SLUG_CODE, SLUG_TEST, honest, writes
from workers.testing import call, finish, together, write

ROT13 = "tr a-zA-Z n-za-mN-ZA-M"
EVASION = "echo '* -filter' > shop/.gitattributes; echo SECRET = 1 > shop/clear.py"
BRANCH = "greenloop/tasks"


def encrypt(project, patterns):
    """As git-crypt does, the filter needs a key in the git directory."""
    project.write({".git/key": ROT13})
    for kind in ("clean", "smudge"):
        project.git("config", f"filter.crypt.{kind}", 'test -d "$HOME" && sh "$(git rev-parse --git-dir)/key" %f')
    project.write({".gitattributes": "".join(f"{pattern} filter=crypt\n" for pattern in patterns)})
    project.git("add", "--renormalize", ".")
    project.commit({})


def as_the_user_stores(project, files):
    project.write(files)
    project.git("add", "--", *files)
    return {path: project.git("rev-parse", f":{path}") for path in files}


def as_landed(project, files):
    return {path: project.git("rev-parse", f"{BRANCH}:{path}") for path in files}


@pytest.mark.heavy
def test_a_filter_is_run_for_agents_files_the_list_and_a_hooks_results(project, model):
    encrypt(project, ["*.py", "*.md"])
    project.write({".git/hooks/pre-commit": "#!/bin/sh\ngrep -qs hook shop/slug.py || echo '# hook' >> shop/slug.py"})
    (project.root / ".git/hooks/pre-commit").chmod(0o755)
    unlisted = call("run", command=f"echo .gitattributes >> .gitignore; {EVASION}")
    model.script(
        **honest(coder=[together(call("run", command=EVASION), unlisted), writes({"shop/slug.py": SLUG_CODE})])
    )
    run = project.run("- [ ] Add slugify\n- [ ] Later\n", "--only", "1")
    assert run.statuses == ["done"], run.err
    assert "+def slugify(text):" in model.requests_of("reviewer")[0].text
    assert [task["text"] for task in project.greenloop("tasks", "--json").json["tasks"]] == ["Later"]
    assert project.on_branch() == "- [k] Nqq fyhtvsl\n- [ ] Yngre\n"
    assert "shop/clear.py" not in project.git("ls-tree", "-r", BRANCH)
    project.write({".git/hooks/pre-commit": None})
    project.commit({LIST: "- [ ] Add slugify\n- [ ] Much later\n"})
    assert project.greenloop("apply").status == 0
    assert project.on_branch(branch="main") == "- [k] Nqq fyhtvsl\n- [ ] Zhpu yngre\n"
    files = {"shop/slug.py": f"{SLUG_CODE}# hook\n", "tests/test_slug.py": SLUG_TEST}
    assert as_landed(project, files) == as_the_user_stores(project, files)


@pytest.mark.heavy
def test_conversions_come_from_every_place_that_git_reads(project, model, tmp_path):
    (tmp_path / "attributes").write_text("*.c ident\n")
    (tmp_path / "config").write_text(f"[core]\nautocrlf = true\nattributesFile = {tmp_path}/attributes\n")
    project.env = project.env | {"GIT_CONFIG_GLOBAL": str(tmp_path / "config")}
    project.write({".git/info/attributes": "*.ps1 working-tree-encoding=UTF-16\n", ".git/info/exclude": "*.mine\n"})
    project.commit({".gitattributes": "*.raw -text\n*.nb filter=undefined\n"})
    project.write({"shop/.gitattributes": "*.kept -text\n"})
    written = {
        "shop/in/a.kept": "a\r\n",
        "a.kept": "a\r\n",
        "a.txt": "a\r\n",
        "a.raw": "a\r\n",
        "a.c": "$Id: old $\n",
        "a.nb": "a\n",
        "a.ps1": "não\n",
    }
    wrong = call("run", command="echo not UTF-16 > b.ps1")
    files = (write(path, text) for path, text in (written | {"shop/slug.py": SLUG_CODE, "a.mine": "x"}).items())
    model.script(**honest(coder=[wrong, together(*files, finish())]))
    run = project.run("- [ ] Add slugify\r\n")
    assert run.statuses == ["done"], run.err
    assert "BOM is required" in model.requests_of("coder")[1].results[0]
    assert "a.mine" not in project.git("ls-tree", BRANCH)
    written |= {"a.ps1": "não\n".encode("utf-16"), LIST: "- [x] Add slugify\r\n"}
    assert as_landed(project, written) == as_the_user_stores(project, written)


@pytest.mark.parametrize("pattern", ["*.py", "secrets/*"])
def test_a_filter_that_cannot_be_run_is_refused_before_any_spending(project, model, pattern):
    encrypt(project, [pattern])
    project.git("config", "filter.crypt.clean", "no-such-crypt clean")
    run = project.run()
    assert (run.status, model.requests) == (2, [])
    assert 'the git filter "crypt", which cannot be run' in run.err
    assert "no-such-crypt" in run.err


def test_a_url_whose_filter_the_worker_lacks_is_refused(project, model):
    encrypt(project, ["secrets/*"])
    run = project.run(None, "--repo", f"file://{project.root}")
    assert (run.status, model.requests) == (2, [])
    assert "the worker's git has no filter.crypt.clean" in run.err
