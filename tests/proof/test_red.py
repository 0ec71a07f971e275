"""Which errors in loading a new test count as its red."""

import pytest

from workers.proof.red import BadTests, _refuse_unless_code_is_missing
from workers.proof.suite import SuiteRun


@pytest.mark.parametrize(
    ("output", "is_red"),
    [
        ("SyntaxError: The requested module './a.js' does not provide an export named 'b'", True),
        ("SyntaxError: Named export 'b' not found.", True),
        ("SyntaxError: Export named 'b' not found in module 'a.ts'.", True),
        ("name: SyntaxError\n  message: >-\n    The requested module './a.js' does not provide an export", True),
        ("SyntaxError: Unexpected token ')'\nCannot find module './a.js'", False),
        ("name: SyntaxError\n  message: Unexpected end of input\nCannot find module './a.js'", False),
    ],
)
def test_a_missing_export_is_red_though_javascript_calls_it_a_syntax_error(output, is_red):
    try:
        _refuse_unless_code_is_missing(SuiteRun(output=output))
    except BadTests:
        assert not is_red
    else:
        assert is_red
