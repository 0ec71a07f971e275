"""Reads and searches are numbered, bounded, and say what they leave out."""

from workers.agent.reading import matches, page

LONG = "".join(f"    line {n}\n" for n in range(1, 9001))


def test_a_range_is_numbered_and_keeps_its_indentation():
    assert page(LONG, 7, 2) == "7\t    line 7\n8\t    line 8"
    assert page("a\n\nb") == "1\ta\n2\t\n3\tb"
    assert page("a\n", 5) == "[The file has 1 line.]"


def test_a_read_that_is_cut_says_where_to_go_on():
    shown, notice = page(LONG, 1, 9000).rsplit("\n", 1)
    assert 39_900 < len(shown) <= 40_000
    assert notice.endswith(f"read from line {len(shown.splitlines()) + 1}.]")
    assert page("x" * 50_000 + "\ny\n", 1, 1).endswith("x[… 10,002 characters cut]")


def test_a_search_that_is_cut_counts_the_rest_by_file():
    found = "".join(f"{path}\0{n}\0{'x' * 90}\n" for path in ("a.py", "b.py") for n in range(100, 200))
    *shown, notice = matches(found, 0).split("\n")
    assert len(shown) == 80
    assert notice == "[Not shown: 120 lines, in a.py (20), b.py (100). Narrow the pattern or the path.]"
