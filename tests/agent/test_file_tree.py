"""The listing of a repository's files that an agent starts with."""

from workers.agent.file_tree import describe_files


def test_a_small_repository_is_shown_whole_but_for_its_hidden_folders():
    paths = [".ci/a", ".ci/b", "README.md", "src/shop/cart.py", "src/shop/prices.py"]
    assert describe_files(paths) == "./: .ci/ (2 files), README.md\nsrc/shop/: cart.py, prices.py"


def test_a_large_repository_shows_every_part_and_counts_what_does_not_fit():
    paths = [f"shop/{part}/module_{n}.py" for part in ("accounts", "billing", "views") for n in range(500)]
    assert describe_files([*paths, "tests/test_a.py"]) == (
        "shop/: accounts/ (500 files), billing/ (500 files), views/ (500 files)\ntests/: test_a.py"
    )
