"""Reading the marks on a branch as it grows and is rewritten."""

from orchestrator.core.tasklist import Mark, TaskKey, trailers
from tests.harness import Project, clean_environment
from workers.git.clone import Clone
from workers.landing.branch import marked_since


def test_the_marks_follow_a_branch_that_grows_and_is_rewritten(tmp_path, model):
    project = Project(tmp_path / "project", clean_environment(model, tmp_path / "home"))
    clone = Clone(tmp_path / "cache", str(project.root))
    clone.folder.mkdir()

    def commit(task=None):
        mark = trailers.write(Mark(kind="done", key=TaskKey(text=task)), "a-1") if task else ""
        project.git("commit", "--allow-empty", "-qm", f"Work\n\n{mark}")
        clone.fetch(id := project.git("rev-parse", "HEAD").strip())
        return id

    def ticked(tip):
        return [each.mark.key.text for each in marked_since(clone, base, tip)]

    older, base, own = commit("merged"), commit(), commit()
    assert (marked_since(clone, base, older), marked_since(clone, base, base), ticked(own)) == (None, None, [])
    first = commit("a")
    assert ticked(first) == ["a"]
    assert ticked(commit("b")) == ["a", "b"]
    project.git("reset", "-q", "--hard", first)
    assert ticked(commit("c")) == ["a", "c"]
    assert ticked(first) == ["a"]
