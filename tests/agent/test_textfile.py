"""The file tools change no byte that they were not asked to change."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from workers.agent.textfile import TextFile, shown

LATIN = "# preço\nNAME = 'não'\nN = 1\n".encode("cp1252")
PIECES = [
    b"a",
    b"b ",
    b"\n",
    b"\r\n",
    b"\r",
    b"\xe7",
    b"\xe3",
    "é".encode(),
    b"\xef\xbb\xbf",
    b"\xef\xbf\xbd",
    b"\xe2\x82",
    "⟦E7⟧".encode(),
]
contents = st.lists(st.sampled_from(PIECES), max_size=30).map(b"".join)


@given(contents)
def test_writing_back_what_was_read_changes_nothing(content):
    file = TextFile("f", content)
    assert file.rewritten(shown(file.text)) == content
    assert file.rewritten(shown(file.text) + "z") == content + b"z"


@given(contents, contents, contents)
def test_an_edit_finds_what_was_shown_and_keeps_every_other_byte(before, middle, after):
    file = TextFile("f", before + b"<" + middle + b">" + after)
    old = "<" + shown(file.text).partition("<")[2].partition(">")[0] + ">"
    assert file.edited(old, f"{old}!") == before + b"<" + middle + b">!" + after


@pytest.mark.parametrize(
    ("content", "old", "new", "result"),
    [
        (LATIN, "N = 1", "N = 2", LATIN.replace(b"1", b"2")),
        (LATIN, "NAME = 'n\ufffdo'", "WORD = 'n\ufffdo!'", b"# pre\xe7o\nWORD = 'n\xe3o!'\nN = 1\n"),
        (b"a\r\nb\r\n", "a\nb", "a\nx\nb", b"a\r\nx\r\nb\r\n"),
        (b"a\r\nb\nc\nd\r\n", "b\nc", "b\nx\nc", b"a\r\nb\nx\nc\nd\r\n"),
        (b"a\r\nb\nc\r\n", "a\nb\nc\n", "a\nB\nc\n", b"a\r\nB\nc\r\n"),
        (b"a\r\nb\r\nc", "\nb", "", b"a\r\nc"),
        (b"a\nb a\r\nb", "a\nb", "x", b"x a\r\nb"),
        (b"x = 1\n", "1", "'não'", "x = 'não'\n".encode()),
    ],
)
def test_an_edit(content, old, new, result):
    assert TextFile("f", content).edited(old, new) == result


@given(st.lists(st.sampled_from("éçãü"), min_size=1, max_size=6), st.sampled_from([", ", "\n", "\r\n"]), st.data())
def test_entries_that_differ_only_in_such_bytes_can_be_removed_and_reordered(letters, between, data):
    file = TextFile("f", between.join(letters).encode("cp1252"))
    seen = shown(file.text).split(between)
    kept = data.draw(st.lists(st.sampled_from(range(len(letters)))))
    new, wanted = (between.join(each[at] for at in kept) for each in (seen, letters))
    assert file.rewritten(new) == file.edited(shown(file.text), new) == wanted.encode("cp1252")


def test_a_replacement_character_that_could_be_either_of_two_bytes_is_refused():
    file = TextFile("f", '{"é": "e", "ç": "c"}'.encode("cp1252"))
    assert shown(file.text) == '{"⟦E9⟧": "e", "⟦E7⟧": "c"}'
    with pytest.raises(ValueError, match="any of several bytes"):
        file.edited('"\ufffd": "e", "\ufffd": "c"', '"\ufffd": "c"')
    with pytest.raises(ValueError, match="any of several bytes"):
        file.rewritten('{"\ufffd": "c"}')
    assert file.edited('"\ufffd": "e", ', "") == '{"ç": "c"}'.encode("cp1252")


def test_a_rewrite_keeps_the_byte_order_mark_and_the_line_endings():
    assert TextFile("f", b"\xef\xbb\xbfa\r\nb\r\n").rewritten("a\nc\nd\n") == b"\xef\xbb\xbfa\r\nc\r\nd\r\n"


@pytest.mark.parametrize(
    ("content", "encoding", "new", "reason"),
    [
        (LATIN, None, LATIN.decode("cp1252"), "is not UTF-8"),
        (LATIN, None, "x = 'ma\ufffd'\n", "is not UTF-8"),
        (b"# coding: cp1252\n", None, "# coding: cp1252\nx = 'não'\n", "declares the encoding cp1252"),
        (b"", None, '<?xml version="1.0" encoding="ISO-8859-1"?>\n<a>é</a>', "declares the encoding ISO-8859-1"),
        ("x = 1\n".encode("utf-16"), None, "x = 2\n", "UTF-16"),
        (LATIN, "CP1252", "x = '猫'\n", "cannot hold"),
    ],
)
def test_a_write_that_would_damage_the_file_is_refused(content, encoding, new, reason):
    with pytest.raises(ValueError, match=reason):
        TextFile("f", content, encoding).rewritten(new)


def test_a_file_is_written_in_its_working_tree_encoding():
    assert TextFile("f", LATIN, "CP1252").edited("não", "ação") == "# preço\nNAME = 'ação'\nN = 1\n".encode("cp1252")
