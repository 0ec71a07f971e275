"""Text files as the file tools read and edit them. Bytes that an agent did not ask to change stay as they are."""

import codecs
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property

UNKNOWN = "\ufffd"
"""What a command's output shows for any byte that is not UTF-8, and so what an agent may write for one."""
BOM = "\ufeff"
LARGEST_COMPARISON = 1_000_000
_UNDECODED = re.compile("[\udc80-\udcff]")
_SHOWN_BYTE = re.compile("⟦([89A-F][0-9A-F])⟧")
_LIKE_A_BYTE = re.compile(f"(?={_SHOWN_BYTE.pattern})⟦|{UNKNOWN}")
_LINE = re.compile(r".*\n|.+")
_WORD = re.compile("[\\w\ufffd\udc80-\udcff]+")
_DECLARATION = re.compile(r"""(?:.*\n)??[ \t]*(?:#|<\?xml).*?coding[:=][ \t]*["']?([-\w.]+)""")


def shown(text: str) -> str:
    """The text with each undecoded byte (from `surrogateescape`) written in hexadecimal, as in `caf⟦E9⟧`."""
    if not _UNDECODED.search(text):
        return text
    # A character that would be taken for such a byte is shown as its own bytes, so that it is written back as it was.
    text = _LIKE_A_BYTE.sub(lambda found: found[0].encode().decode("ascii", "surrogateescape"), text)
    return _UNDECODED.sub(lambda found: f"⟦{ord(found[0]) - 0xDC00:X}⟧", text)


@dataclass(frozen=True)
class TextFile:
    """A file's content and encoding. A change that would damage it raises ValueError, with a message for the agent."""

    path: str
    content: bytes
    encoding: str | None = None
    """The file's `working-tree-encoding`. None is ever guessed: without one, what is not UTF-8 stays undecoded."""

    @cached_property
    def text(self) -> str:
        if self.encoding is None:
            text = self.content.decode(errors="surrogateescape")
        elif self._encoded(text := self._decoded()) != self.content and self.content:
            raise ValueError(f"{self.path} would not survive being read as {self.encoding}. Work on it with `run`.")
        if "\0" in text:
            raise ValueError(f"{self.path} is binary, or in an encoding such as UTF-16. Work on it with `run`.")
        return text

    def rewritten(self, new: str) -> bytes:
        bom = BOM if self.text.startswith(BOM) else ""
        return self._replaced(len(bom), len(self.text), new.removeprefix(bom))

    def appended(self, new: str) -> bytes:
        end = len(self.text)
        return self._replaced(end, end, "\n" * (self.text[-1:] not in ("", "\n")) + new)

    def edited(self, old: str, new: str) -> bytes:
        """The content with the one occurrence of `old` replaced.

        Models leave out carriage returns, so LF matches CRLF.
        """
        text, old = self.text, self._with_bytes(old)
        exact = re.escape(old)
        loose = exact if "\r\n" in old else r"\r?\n".join(map(re.escape, old.split("\n")))
        loose = loose.replace(UNKNOWN, f"[{UNKNOWN}\udc80-\udcff]")
        found = [each.span() for each in re.finditer(loose, text)] if old else []
        if len(found) > 1 and text.count(old) == 1:
            found = [(start, end) for start, end in found if old in text[start:end]]
        if len(found) != 1:
            raise ValueError(f"`old` occurs {len(found)} times in {self.path}; it must occur exactly once.")
        return self._replaced(*found[0], new, literal_endings="\r\n" in old)

    def _replaced(self, start: int, end: int, new: str, literal_endings: bool = False) -> bytes:
        text, new = self.text, self._with_bytes(self._spelt(new))
        if not literal_endings and "\r\n" not in new and "\r\n" in text:
            new = self._with_endings(start, end, new)
        result = text[:start] + new + text[end:]
        if self.encoding is None:
            self._check_added(result)
        return self._encoded(result)

    def _with_endings(self, start: int, end: int, new: str) -> str:
        """`new`, with the line endings that the file has in that place."""
        text = self.text
        olds, news = _LINE.findall(text[start:end]), _LINE.findall(new)
        seen = [line.replace("\r\n", "\n") for line in olds]
        # New lines end as the line before them does, and at first as the line in which the change begins.
        at = text.find("\n", start) if "\n" in text[start:] else text.rfind("\n")
        ending, merged = "\r\n" if text[at - 1 : at] == "\r" else "\n", []
        for is_same, was, now in _blocks(seen, news):
            if is_same:
                merged += olds[was]
            endings = [line[-2:] if line.endswith("\r\n") else "\n" for line in olds[was] if line.endswith("\n")]
            ending = endings[-1] if endings else ending
            if not is_same:
                each = [*endings, *[ending] * len(news[now])]
                merged += [line.replace("\n", its) for line, its in zip(news[now], each, strict=False)]
        return "".join(merged)

    def _with_bytes(self, given: str) -> str:
        """The inverse of `shown`, for a file that has undecoded bytes."""
        if not _UNDECODED.search(self.text):
            return given
        undecoded = _SHOWN_BYTE.sub(lambda found: chr(0xDC00 + int(found[1], 16)), given)
        return self._encoded(undecoded).decode(errors="surrogateescape")

    def _spelt(self, new: str) -> str:
        """Gives each UNKNOWN its byte, where the file spells that word in only one way."""
        if UNKNOWN not in new or not _UNDECODED.search(self.text):
            return new
        spellings: dict[str, set[str]] = {}
        for word in _WORD.findall(self.text):
            spellings.setdefault(_UNDECODED.sub(UNKNOWN, word), set()).add(word)

        def spelt(word: re.Match[str]) -> str:
            if UNKNOWN not in word[0]:
                return word[0]
            if len(known := spellings.get(word[0], set())) != 1:
                raise ValueError(
                    f"Not written: {self.path} is not UTF-8, and the {UNKNOWN} in {word[0][:40]} could be any of "
                    "several bytes. Write each as `read_file` shows it, as in ⟦E9⟧."
                )
            return next(iter(known))

        return _WORD.sub(spelt, new)

    def _check_added(self, result: str) -> None:
        """Refuses to put UTF-8 into a file that has, or says that it has, another encoding."""
        before, after = (re.findall("[^\0-\x7f\udc80-\udcff]", text) for text in (self.text, result))
        added = Counter(after) - Counter(before)
        if added and _UNDECODED.search(self.text):
            raise ValueError(
                f"Not written: {self.path} is not UTF-8, so writing {next(iter(added))} as UTF-8 would damage it. "
                "`read_file` shows each byte of its own encoding in hexadecimal, as in ⟦E9⟧. Write such bytes in that "
                "form, and otherwise only ASCII."
            )
        if added and (declared := _DECLARATION.match(result)) and not _is_utf8(declared[1]):
            raise ValueError(
                f"Not written: {self.path} declares the encoding {declared[1]}, so writing {next(iter(added))} as "
                "UTF-8 would damage it. Add only ASCII (escapes will do), or write other bytes with `run`."
            )

    @property
    def _codec(self) -> str:
        assert self.encoding
        # git's own name for little-endian with a byte order mark, which is what Python writes.
        return re.sub(r"(?i)LE-BOM$", "", self.encoding)

    def _decoded(self) -> str:
        try:
            return self.content.decode(self._codec)
        except (LookupError, UnicodeError):
            raise ValueError(f"{self.path} cannot be read as {self.encoding}. Work on it with `run`.") from None

    def _encoded(self, text: str) -> bytes:
        try:
            return text.encode(self._codec) if self.encoding else text.encode(errors="surrogateescape")
        except (LookupError, UnicodeError):
            encoding = self.encoding or "UTF-8"
            raise ValueError(f"Not written: {self.path} is in {encoding}, which cannot hold that text.") from None


def _blocks(old: list[str], new: list[str]) -> list[tuple[bool, slice, slice]]:
    """Runs of lines, in order: whether they are the same, and their places in `old` and in `new`."""
    # Lines that recur make the comparison slow, so a large one leaves them out until it has placed the others.
    matcher = SequenceMatcher(None, old, new, autojunk=len(old) * len(new) > LARGEST_COMPARISON)
    return [(kind == "equal", slice(a, b), slice(c, d)) for kind, a, b, c, d in matcher.get_opcodes()]


def _is_utf8(name: str) -> bool:
    """Whether a declared encoding is UTF-8. A word that names no encoding counts as UTF-8."""
    with suppress(LookupError):
        return codecs.lookup(name).name.startswith("utf-8")
    return True
