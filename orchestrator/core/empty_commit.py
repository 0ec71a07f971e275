"""The commit that stands in for HEAD in a repository that has none. It is the same everywhere, and has no files."""

import hashlib

CONTENT = b"""\
tree 4b825dc642cb6eb9a060e54bf8d69288fbee4904
author greenloop <greenloop@localhost> 946684800 +0000
committer greenloop <greenloop@localhost> 946684800 +0000

Start from an empty repository
"""
ID = hashlib.sha1(b"commit %d\0%s" % (len(CONTENT), CONTENT), usedforsecurity=False).hexdigest()
