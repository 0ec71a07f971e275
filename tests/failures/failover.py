"""A failover, as a managed Redis does it: the address moves to the replica, and the old primary stays up."""

import secrets
import socket
from pathlib import Path

import redis

from orchestrator.local.supervisor import find_server
from tests.harness import until


class Pair:
    """A primary and its replica, behind the socket of a fleet whose own Redis it replaces."""

    def __init__(self, fleet, options=()):
        self.fleet = fleet
        fleet.server.kill()
        fleet.server.wait()
        self.primary, self.replica = Server(fleet, options), Server(fleet, options)
        self._point()
        self.replica.follow(self.primary)

    def fail_over(self, old_follows=True):
        """Loses no write. Without `old_follows`, the old primary goes on serving reads from data that goes stale."""
        old, new = self.primary, self.replica
        until(lambda: new.has_caught_up_with(old))
        # Refusing writes, unlike pausing clients, leaves none waiting to be run by the old primary.
        old.redis.config_set("min-replicas-to-write", 9)
        written = old.redis.info("replication")["master_repl_offset"]
        until(lambda: new.redis.info("replication")["slave_repl_offset"] >= written)
        new.redis.replicaof("NO", "ONE")
        # Nothing listens on port 0.
        old.redis.replicaof("127.0.0.1", new.port if old_follows else 0)
        old.redis.config_set("min-replicas-to-write", 0)
        self.primary, self.replica = new, old
        self._point()

    def restart_primary(self):
        self.primary.process.kill()
        self.primary.process.wait()
        self.primary.start()
        self.fleet.server = self.primary.process

    def _point(self):
        link = Path(f"{self.fleet.socket}.new")
        link.symlink_to(self.primary.socket)
        link.replace(self.fleet.socket)
        self.fleet.server = self.primary.process
        self.fleet.redis.connection_pool.disconnect()


class Server:
    def __init__(self, fleet, options):
        name = secrets.token_hex(3)
        self._fleet, self.socket, self.port = fleet, f"{fleet.socket}.{name}", free_port()
        (folder := fleet.folder / name).mkdir()
        self._command = [find_server(), "--bind", "127.0.0.1", "--port", str(self.port), "--unixsocket", self.socket]
        self._command += ["--dir", str(folder), "--save", "", "--hz", "100", "--loglevel", "warning"]
        self._command += ["--repl-diskless-sync-delay", "0", *options]
        self.redis = redis.Redis.from_url(f"unix://{self.socket}", protocol=2)
        self.start()

    def start(self):
        self.process = self._fleet._spawn(self._command, {})
        until(self._answers)

    def follow(self, primary):
        self.redis.replicaof("127.0.0.1", primary.port)

    def has_caught_up_with(self, primary):
        info = self.redis.info()
        linked = info["master_link_status"] == "up" and info["master_replid"] == primary.redis.info()["master_replid"]
        return linked and not (info["aof_rewrite_in_progress"] or info["aof_rewrite_scheduled"])

    def _answers(self):
        try:
            return self.redis.ping()
        except redis.ConnectionError:
            return False


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
