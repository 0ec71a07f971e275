"""The filter that keeps the source of hidden tests out of what a coder reads."""

import json

from hypothesis import given
from hypothesis import strategies as st

from orchestrator.core.text import clip
from workers.agent.hidden_source_filter import HIDDEN, HiddenTestFilter

# Only test source holds a Z, so that any Z in the result is a leak.
lines = st.text("ab =()'\"\\é", min_size=1, max_size=20).map(lambda middle: f"ZZZZZ=f({middle}Z)")
sources = st.lists(lines, min_size=1, max_size=6).map(lambda each: "\n    ".join(each))
prose = st.text("xyz \n.:'é", max_size=40)
QUOTINGS = [
    str,
    repr,
    lambda text: repr(repr(text)),
    lambda text: json.dumps(text, ensure_ascii=False),
    lambda text: " ".join(text.split()),
    lambda text: text.replace("\n", "\nE   ").replace("'", '"'),
    lambda text: text.replace("\n", "\r\n> "),
]


@given(sources, st.sampled_from(QUOTINGS), prose, prose)
def test_source_goes_however_it_is_quoted_and_the_words_around_it_stay(source, quote, before, after):
    screened = HiddenTestFilter([source])(f"{before}<{quote(source)}>{after}")
    assert "Z" not in screened
    assert screened.startswith(f"{before}<")
    assert screened.endswith(f">{after}")


@given(sources, st.sampled_from([str, repr]), st.integers(4, 200), st.integers(4, 200))
def test_a_cut_before_or_after_leaves_no_half_of_a_line(source, quote, earlier, most):
    screened = HiddenTestFilter([source])(clip(quote(f"{source}\n" * 9), earlier), most)
    assert "Z" not in screened
    assert len(screened) <= most + 40


@given(sources, prose)
def test_other_text_is_left_alone(source, text):
    assert HiddenTestFilter([source])(text) == text


def test_a_short_line_goes_only_beside_a_hidden_one():
    source = "first = make(1)\nn = 5\nassert first == n\nm = 6"
    assert HiddenTestFilter([source])(f"n = 5\nSee:\n{source}\nThat is all.") == f"n = 5\nSee:\n{HIDDEN}\nThat is all."


def test_a_repr_that_the_runner_shortened_leaves_no_half_of_a_line():
    screen = HiddenTestFilter(["first = make(1)\nassert first == 'expected'"])
    assert screen(r"<x\nfirst = ma...== 'expected'\nx>") == r"<x\n...\nx>"
    assert screen("assert 'ac' == 'e...pected'") == "assert 'ac' == 'e...pected'"


def test_expected_values_descriptions_imports_and_the_coders_own_lines_stay():
    source = 'from shop import slug\n"""Spaces become hyphens."""\n    "a-long-expected-value"\nlimit = compute(3)'
    text = "from shop import slug\nSpaces become hyphens.\n'x' == 'a-long-expected-value'\nlimit = compute(3)"
    assert HiddenTestFilter([source], lambda lines: {"limit = compute(3)"})(text) == text
