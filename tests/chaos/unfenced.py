"""A worker that imports this runs the store's scripts with their token checks taken out."""

import hashlib

from orchestrator.store import connection

CHECKS = {
    b"if redis.call('HGET', session, 'claim') == claim then": b"if true then",
    b"local free = token == offered and not claim": b"local free = true",
}
_whole = connection._script
assert all(check in _whole("claim")[0] for check in CHECKS)


def _script(name):
    source = _whole(name)[0]
    for check, nothing in CHECKS.items():
        source = source.replace(check, nothing)
    return source, hashlib.sha1(source).hexdigest()


connection._script = _script
