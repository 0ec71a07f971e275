"""A patch is read file by file, with the names and counts that git itself gives."""

import subprocess

from orchestrator.views.diff import read_patch
from orchestrator.web.pages import _inline
from tests.harness import write_files

BEFORE = {"gone.py": "a\n", "run.sh": "x\n", "edit.sql": "-- one\nkeep\n", "old.png": b"\0\1"}
AFTER = {
    "gone.py": None,
    "edit.sql": "++ two\nkeep\n\ndiff --git a/x b/x\n@@ -1 +1 @@\r\nno end",
    "old.png": b"\0\2",
    "größe/日本.py": "ü\n",
    'a b/c "d"\t\\.txt': "x\n",
    "x b/y": "",
    "fixture.txt": "row\n" * 6000,
}


def test_names_counts_and_notes_are_gits_and_a_long_file_hides_no_other(tmp_path):
    def git(*arguments):
        return subprocess.run(["git", *arguments], cwd=tmp_path, capture_output=True, check=True).stdout

    git("init", "-q")
    write_files(tmp_path, BEFORE)
    git("add", "-A")
    tree = git("write-tree").decode().strip()
    write_files(tmp_path, AFTER)
    (tmp_path / "run.sh").chmod(0o755)
    git("add", "-A")
    files = read_patch(git("diff-index", "--cached", "-p", "--binary", tree), False)
    counted = git("diff-index", "--cached", "--numstat", "-z", tree).decode().replace("-\t-\t", "0\t0\t")
    assert [f"{file.added}\t{file.removed}\t{file.path}" for file in files] == counted.split("\0")[:-1]
    notes = {file.path: file.notes for file in files}
    assert [notes[path] for path in BEFORE] == [("deleted",), ("made executable",), (), ("binary",)]
    left_out = [file.path for place, file in enumerate(files) if place not in _inline(files)]
    assert left_out == [file.path for file in files if file.is_long] == ["fixture.txt"]
