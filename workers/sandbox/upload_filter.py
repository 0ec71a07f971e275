"""Tells the requests with which installers download from those that would upload."""

import re
import zlib

import h11

LONGEST_FETCH = 1 << 20
"""The most bytes in a request of git's, which lists some 20,000 commits."""
_FETCH_LINE = re.compile(
    rb"((want|have|shallow) [0-9a-f]{40,64}( [ -~]*)?"
    rb"|(command|agent|object-format|session-id)=[!-~]+"
    rb"|(ref-prefix|want-ref|deepen|deepen-since|deepen-not|filter|packfile-uris) \S+"
    rb"|[a-z-]+)\n?"
)
"""A line of a request to git-upload-pack, in any version of git's protocol."""


def may_have_a_body(request: h11.Request) -> bool:
    """Whether this is addressed as a fetch of git's is, which is the one download that has a body."""
    return request.method == b"POST" and request.target.partition(b"?")[0].endswith(b"/git-upload-pack")


def is_download(request: h11.Request, body: bytes) -> bool:
    if not may_have_a_body(request):
        return request.method in (b"GET", b"HEAD") and not body
    if (b"content-encoding", b"gzip") in request.headers:
        gzip = zlib.decompressobj(wbits=zlib.MAX_WBITS + 16)
        try:
            body = gzip.decompress(body, LONGEST_FETCH)
        except zlib.error:
            return False
        if not gzip.eof or gzip.unused_data:
            return False
    return _is_fetch(body)


def _is_fetch(body: bytes) -> bool:
    """Whether a body is nothing but a fetch's lines, each after its length as four hexadecimal digits."""
    start = 0
    while start < len(body):
        if not re.fullmatch(rb"[0-9a-f]{4}", digits := body[start : start + 4]):
            return False
        # The lengths below 4 stand for separators.
        end = start + max(int(digits, 16), 4)
        if (line := body[start + 4 : end]) and not _FETCH_LINE.fullmatch(line):
            return False
        start = end
    return start == len(body)
