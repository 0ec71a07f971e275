"""The secrets of files that a git filter encrypts go only into files that it encrypts."""

import pytest

from tests.end_to_end.test_git_filters import BRANCH, encrypt
from tests.harness import LIST, SLUG_CODE, honest, writes
from workers.testing import call, together, write

VALUE = "Winter2026xyz"


@pytest.mark.heavy
def test_a_value_lands_in_another_encrypted_file_and_nowhere_else(project, model):
    project.commit(
        {"conf/prod.env": f"DB_PASSWORD={VALUE}\nHOST=database\n", "conf/notes": "We sell the shop in May.\n"}
    )
    encrypt(project, ["conf/*"])
    attempts = together(
        call("read_file", path="conf/prod.env"),
        write("env.example", f"PGPASSWORD={VALUE}\n"),
        call("run", command="cp conf/notes notes.txt"),
    )
    files = {"shop/slug.py": SLUG_CODE, "conf/next.env": f"DB_PASSWORD={VALUE}\n", "env.example": "HOST=database\n"}
    model.script(**honest(coder=[attempts, writes(files, summary=f"Uses {VALUE}.")]))
    run = project.run()
    assert run.statuses == ["done"], run.err
    read, written, copied = model.requests_of("coder")[1].results
    assert VALUE in read
    assert "the value of DB_PASSWORD in conf/prod.env (an encrypted file)" in written
    assert "the content of conf/notes" in copied
    assert project.git("cat-file", "--filters", f"{BRANCH}:conf/next.env").strip() == f"DB_PASSWORD={VALUE}"
    assert project.on_branch("env.example") == "HOST=database\n"
    assert "Uses [redacted]." in project.landed()[0]
    assert VALUE not in project.git("log", "-p", f"main..{BRANCH}")


@pytest.mark.heavy
def test_an_encrypted_list_may_hold_a_secret_but_not_in_a_title(project, model):
    project.commit({"conf/prod.env": f"DB_PASSWORD={VALUE}\n", LIST: f"- [ ] Add slugify for {VALUE}\n"})
    encrypt(project, ["conf/*", "*.md"])
    run = project.run(None)
    assert (run.status, model.requests) == (2, [])
    assert "at line 1, holds the value of DB_PASSWORD" in run.err
    model.script(**honest())
    run = project.run(f"- [ ] Add slugify\n  - Log in with {VALUE}\n")
    assert run.statuses == ["done"], run.err
    assert VALUE not in project.git("log", "-p", f"main..{BRANCH}")
