"""Submits a task with nothing but celery[redis] installed, and prints the result from its reply queue.

GREENLOOP_REDIS_URL=redis://... python with_celery.py REPO TASK KEY
"""

import json
import os
import sys

from celery import Celery

repo, task, key = sys.argv[1:]
app = Celery(broker=os.environ["GREENLOOP_REDIS_URL"])
job = {"repo": repo, "input": {"task": task}, "key": key, "reply_to": f"replies:{key}", "reply_as": "celery"}
app.send_task("greenloop.submit", kwargs=job, queue="greenloop.intake")

# A service with a worker of its own would serve that queue, and define the task greenloop.result.
with app.connection() as connection, connection.SimpleQueue(job["reply_to"], no_ack=True) as replies:
    _, result, _ = replies.get().payload
print(json.dumps(result))
sys.exit(0 if result["status"] == "done" else 1)
