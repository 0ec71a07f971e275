"""Repositories with hooks, commit signing and other features that real ones have."""

import subprocess

import pytest

from tests.harness import SLUG_CODE, SLUG_TEST, Project, honest, processes_in, shell, until, writes
from workers.testing import in_turn

STAGED = "git diff --cached --name-only"
BRANCH = "greenloop/tasks"


def script(file, text):
    file.parent.mkdir(exist_ok=True)
    file.write_text(f"#!/bin/sh\n{text}\n")
    file.chmod(0o755)
    return str(file)


def hook(project, name, text):
    script(project.root / ".git/hooks" / name, text)


def refusal(project, model):
    run = project.run()
    assert (run.status, model.requests) == (2, [])
    return run.err


def briefs(model, agent):
    return [str(request.body["messages"][0]) for request in model.requests if request.agent == agent]


def test_what_a_hook_reformats_lands_and_the_hook_is_sandboxed(project, model):
    hook(
        project,
        "pre-commit",
        f"""touch {project.root}/escaped 2>/dev/null
for file in $({STAGED}); do grep -q '"' $file && sed -i "s/\\"/'/g" $file && refused=1; done; exit ${{refused:-0}}""",
    )
    model.script(**honest())
    run = project.run()
    assert run.statuses == ["done"], run.err
    assert project.on_branch("shop/slug.py") == SLUG_CODE.replace('"', "'")
    assert project.on_branch("tests/test_slug.py") == SLUG_TEST.replace('"', "'")
    assert len(model.requests) == 4
    assert not (project.root / "escaped").exists()


@pytest.mark.heavy
def test_a_hooks_refusal_goes_to_the_agent_that_owns_the_file(project, model):
    script(project.root / ".githooks/pre-commit", f"! grep -H TODO /dev/null $({STAGED})")
    project.git("add", ".githooks")
    project.git("commit", "-qm", "Add a hook")
    project.git("config", "core.hooksPath", ".githooks")
    clean = honest()
    model.script(
        **honest(
            test_maker=in_turn(
                writes({"tests/test_slug.py": f"{SLUG_TEST}# TODO\n"}, interface="slugify"), clean["test_maker"]
            ),
            coder=in_turn(clean["coder"], writes({"shop/slug.py": f"{SLUG_CODE}# TODO\n"}), clean["coder"]),
        )
    )
    run = project.run()
    assert run.statuses == ["done"], run.err
    assert "tests/test_slug.py:# TODO" in briefs(model, "test-maker")[1]
    assert "shop/slug.py:# TODO" in briefs(model, "coder")[2]
    assert "TODO" not in project.git("show", BRANCH)


def test_the_coder_answers_a_commit_msg_hook_and_its_trailer_is_kept(project, model):
    hook(
        project,
        "commit-msg",
        'grep -q ^feat: "$1" || { echo Begin with feat; exit 1; }; printf "\\nTicket: 7\\n" >>"$1"',
    )
    model.script(**honest(coder=in_turn(honest()["coder"], writes({}, subject="feat: add slugify"))))
    run = project.run()
    assert run.statuses == ["done"], run.err
    assert "Begin with feat" in briefs(model, "coder")[1]
    shown = project.git("log", "-1", "--format=%s|%(trailers:key=Ticket,key=Greenloop-Session,separator=|)", BRANCH)
    assert shown == f"feat: add slugify|Ticket: 7|Greenloop-Session: {run.only_task['session']}\n"


@pytest.mark.parametrize("name", ["pre-commit", "commit-msg"])
def test_a_hook_that_cannot_run_is_refused_before_any_spending(project, model, name):
    hook(project, name, "a-linter-that-nobody-has")
    assert f"The {name} hook fails in the sandbox" in refusal(project, model)


def test_commits_carry_the_users_identity_and_signature(project, model, tmp_path):
    key = tmp_path / "key"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    (tmp_path / "signers").write_text(f"test@example.invalid {key.with_suffix('.pub').read_text()}")
    settings = {"commit.gpgsign": "true", "gpg.format": "ssh", "user.signingkey": key}
    for name, value in (settings | {"gpg.ssh.allowedSignersFile": tmp_path / "signers"}).items():
        project.git("config", name, value)
    model.script(**honest())
    assert project.run().statuses == ["done"]
    assert project.git("log", "-1", "--format=%G? %an %ce", BRANCH) == "G Test test@example.invalid\n"


def test_a_signer_that_waits_for_a_pin_is_ended_and_named(project, model, tmp_path):
    project.git("config", "commit.gpgsign", "true")
    project.git("config", "gpg.program", script(tmp_path / "signer/sign", 'cd "$(dirname "$0")"; sleep 600'))
    project.configure("[git]\nsign_seconds = 0.3")
    assert "may be waiting for a PIN" in refusal(project, model)
    until(lambda: not processes_in(tmp_path / "signer"))


def test_a_key_that_locks_during_the_run_leaves_the_work_waiting(project, model, tmp_path):
    key, used = tmp_path / "key", tmp_path / "used"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    signer = script(tmp_path / "sign", f'mkdir {used} 2>/dev/null && exec ssh-keygen "$@"; echo Locked >&2; exit 1')
    settings = {"commit.gpgsign": "true", "gpg.format": "ssh", "user.signingkey": key, "gpg.ssh.program": signer}
    for name, value in settings.items():
        project.git("config", name, value)
    model.script(**honest())
    run = project.run()
    assert (run.status, project.landed()) == (3, [])
    assert "Commits cannot be signed" in run.err


@pytest.mark.heavy
def test_binary_files_links_modes_renames_and_any_name_land_and_build_output_does_not(project, model):
    work = (
        f"cat > shop/slug.py <<'END'\n{SLUG_CODE}END\n"
        "printf '\\0\\377' > 'shop/größe 1.bin'; ln -s slug.py shop/link.py; chmod +x shop/prices.py; "
        "mv old.txt new.txt; cp /bin/true app;"
        "mkdir -p dist build/lib shop/build; touch dist/a.whl build/lib/a.py shop/a.o shop/build/steps.txt"
    )
    project.commit({"old.txt": "Words.\n"})
    model.script(**honest(coder=shell(work)))
    assert project.run().statuses == ["done"]
    listed = project.git("ls-tree", "-r", "-z", "--format=%(objectmode) %(objectsize)", BRANCH, "shop/größe 1.bin")
    assert listed == "100644 2\0"
    summary = project.git("-c", "core.quotePath=off", "diff", "--summary", "main", BRANCH).splitlines()
    assert sorted(line.strip() for line in summary) == [
        "create mode 100644 shop/build/steps.txt",
        "create mode 100644 shop/größe 1.bin",
        "create mode 100644 shop/slug.py",
        "create mode 100644 tests/test_slug.py",
        "create mode 120000 shop/link.py",
        "mode change 100644 => 100755 shop/prices.py",
        "rename old.txt => new.txt (100%)",
    ]


@pytest.mark.heavy
def test_a_detached_linked_worktree_of_a_shallow_clone_works(project, model, tmp_path):
    project.commit({"README": "Second.\n"})
    project.git("clone", "-q", "--depth=1", f"file://{project.root}", tmp_path / "shallow")
    project.git("-C", tmp_path / "shallow", "worktree", "add", "--detach", tmp_path / "linked")
    project.root = tmp_path / "linked"
    model.script(**honest())
    run = project.run()
    assert run.statuses == ["done"], run.err
    project.git("merge", "--ff-only", BRANCH)
    project.git("fsck")


def test_a_history_that_has_lost_a_file_is_refused_with_the_cause(project, model):
    project.commit({"old.txt": "lost\n"})
    blob = project.git("rev-parse", "HEAD:old.txt").strip()
    project.commit({"old.txt": None})
    (project.root / ".git/objects" / blob[:2] / blob[2:]).unlink()
    assert "git fsck" in refusal(project, model)


def test_partial_clones_and_sha_256_are_refused_by_name(project, model, tmp_path):
    project.git("config", "remote.origin.promisor", "true")
    assert "partial clone" in refusal(project, model)
    other = Project(tmp_path / "other", project.env | {"GIT_DEFAULT_HASH": "sha256"})
    assert "SHA-256" in refusal(other, model)


@pytest.mark.heavy
def test_set_up_alone_gets_the_named_credentials_and_workspaces_the_named_ignored_files(local_project, model, tmp_path):
    (home := tmp_path / "user").mkdir()
    (home / ".netrc").write_text("made-up")
    local_project.commit({".gitignore": ".env\nother\n", ".env": "MODE=test\n", "other": ""})
    local_project.configure(
        '[sandbox]\ncredentials = ["NAMED", "~/.netrc"]\nignored = [".env"]',
        setup='test "$NAMED,$UNNAMED,$(cat ~/.netrc)" = made-up,,made-up && echo made > generated.txt',
        build='test -z "$NAMED" -a ! -e ~/.netrc -a ! -e other && grep -q MODE .env generated.txt',
    )
    model.script(**honest())
    run = local_project.run(NAMED="made-up", UNNAMED="made-up", HOME=str(home))
    assert run.statuses == ["done"], run.err
    assert local_project.git("diff", "--name-only", "--diff-filter=A", "main", BRANCH).split() == [
        "shop/slug.py",
        "tests/test_slug.py",
    ]


def test_an_optional_check_that_fails_on_the_base_is_named_and_one_that_passes_binds(project, model):
    project.configure(optional_checks=["! grep -r double shop", "! grep -r TODO shop"])
    model.script(**honest(coder=in_turn(writes({"shop/slug.py": f"{SLUG_CODE}# TODO\n"}), honest()["coder"])))
    run = project.run()
    assert run.statuses == ["done"], run.err
    assert "Left out, as they fail there: `! grep -r double shop`." in " ".join(run.err.split())
    assert project.on_branch("shop/slug.py") == SLUG_CODE
