"""A worker's caches are trimmed by size and by age."""

import os
import time

from orchestrator.store.environment import Environment
from tests.harness import until
from workers.step import caches


def fill(environment, repo, days_ago):
    folder = caches.folder_of(environment, repo)
    folder.mkdir(parents=True)
    (folder / "file").write_bytes(os.urandom(100_000))
    folder.with_suffix(".used").touch()
    os.utime(folder.with_suffix(".used"), (time.time() - days_ago * 86400,) * 2)
    return folder


def test_a_step_trims_the_least_recently_used_down_to_the_bound(tmp_path):
    environment = Environment(home=tmp_path, cache_gb=250e-6)
    folders = [fill(environment, f"/{days}", days) for days in (3, 2, 1)]
    with caches.using(environment, "/3"):
        pass
    until(lambda: not folders[1].exists() and not list(environment.cache.glob("*.removed")))
    assert [folder.exists() for folder in folders] == [True, False, True]


def test_what_is_unused_for_long_goes_and_what_is_in_use_stays(tmp_path):
    environment = Environment(home=tmp_path)
    old, busy = fill(environment, "/old", 40), fill(environment, "/busy", 1)
    caches.trim(environment.cache, 1e9, 30 * 86400)
    assert (old.exists(), busy.exists()) == (False, True)
    with caches.using(environment, "/busy"):
        assert caches.trim(environment.cache)[0] == 0
    assert busy.exists()
