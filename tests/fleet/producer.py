"""Submits jobs and reads their results, as another service would."""

import json
import secrets

from celery import Celery

from orchestrator.store.celery_message import celery_settings
from tests.harness import until

ECHO = """
name = "echo"
start = "only"
[steps.only]
function = "tests.functions:outcome"
on.success = "done"
on.bad = "stuck"
"""


def echo(**fields):
    """A job that needs no repository and no model."""
    return {"workflow_toml": ECHO, "key": secrets.token_hex(6)} | fields


def slugify(repo, **fields):
    return {"repo": str(repo), "input": {"task": "Add slugify"}, "key": secrets.token_hex(6)} | fields


def xadd(redis, job):
    return redis.xadd("greenloop:intake", {"job": job if isinstance(job, bytes) else json.dumps(job)}).decode()


def producer(url, **settings):
    return Celery(broker=celery_settings(url)["broker_url"], set_as_current=False, fixups=[], changes=settings)


def results(redis, key):
    found = [json.loads(fields[b"result"]) for _, fields in redis.xrange("greenloop:results")]
    return [result for result in found if result["key"] == key]


def result(redis, job, timeout=120):
    return until(lambda: results(redis, job["key"]), timeout)[0]


def outcome(redis, job):
    xadd(redis, job)
    return result(redis, job)
