"""Cutting text to size."""

import re


def clip(text: str, most: int) -> str:
    """Keeps both ends, as a cause comes first and a conclusion last."""
    if len(text) <= most:
        return text
    half = most // 2
    return f"{text[:half]}\n[… {len(text) - 2 * half:,} characters cut …]\n{text[-half:]}"


def one_line(text: str, most: int = 200) -> str:
    line = " ".join(text.split())
    return line if len(line) <= most else line[: most - 1].rstrip() + "…"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def without_passwords(text: str) -> str:
    """Less those in URLs."""
    return re.sub(r"(?:(://[^/\s:@]*:)[^/\s]+(?=@)|([?&]password=)[^&\s]+)", r"\1\2[redacted]", text)
