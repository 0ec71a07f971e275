"""The rules of known key formats take seconds to compile, so plain names do not call for them."""

import pytest

from orchestrator.store import secret_formats


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        ("tests/test_utf8_names", False),
        ("/tmp/project-12/src/Base64", False),
        ("3f2a9c1e-7b4d-4e8a-9c3f-1a2b3c4d5e6f", True),
        ("token=abcdefgh123", True),
        ("abcdefghijkl123", True),
        ("ab1-cd2-ef3-gh4-jk5", True),
    ],
)
def test_only_a_word_that_may_be_a_key_loads_the_rules(word, expected):
    assert secret_formats._may_be_a_key(word) == expected
