"""Telling from a test's error whether the sandbox caused it."""

import pytest

from workers.sandbox.diagnosis import needs_the_internet, obstacle


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        ("Error: listen EACCES: permission denied 127.0.0.1", "socket"),
        ("httptest: failed to listen on a port: listen tcp6 [::1]:0: socket: operation not permitted", "socket"),
        ("java.net.SocketException: Operation not permitted", "socket"),
        ("Error: EACCES: permission denied, mkdtemp '/tmp/a-XXXXXX'", "/tmp"),
        ("sqlite3.connect('/tmp/a.db')\nE   sqlite3.OperationalError: unable to open database file", "bubblewrap"),
        ("Error: getaddrinfo EAI_AGAIN example.org", "internet"),
        ("urlopen('https://example.org')\nPermissionError: [Errno 1] Operation not permitted", "internet"),
        ("ModuleNotFoundError: No module named 'gone'", None),
        ("FileNotFoundError: [Errno 2] No such file or directory: '/no/such/file'", None),
        ("AssertionError: assert 'permission denied' == 'ok'", None),
    ],
)
def test_an_error_tells_whether_landlock_caused_it(error, cause):
    assert needs_the_internet(error) == (cause == "internet")
    found = obstacle("landlock", error)
    assert found is None if cause in (None, "internet") else cause in found
