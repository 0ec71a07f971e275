"""Submits a task with greenloop's own client, and prints the result.

GREENLOOP_REDIS_URL=redis://... python with_client.py REPO TASK KEY
"""

import json
import sys

from orchestrator import Client

repo, task, key = sys.argv[1:]
with Client() as client:
    id = client.submit(repo=repo, input={"task": task}, key=key)
    session = client.wait(id)
    commits = [each.commit for each in client.report(id).tasks if each.commit]
print(json.dumps({"session": id, "status": session.status, "commit": commits[-1] if commits else None}))
sys.exit(0 if session.status == "done" else 1)
