"""The servers that a project's tests connect to: how each is recognised and started, and the variables that name it."""

import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

import yaml

from workers.ecosystems.conventions import COMPOSE_FILE, WORKFLOW, example_variables
from workers.ecosystems.ecosystem import Project, Remedy
from workers.sandbox.diagnosis import NEIGHBOUR


@dataclass(frozen=True)
class _Server:
    name: str
    package: str
    """Its name in conda-forge."""
    sign: str
    """Is found in the name of its image, in the scheme of its URLs, and in the names of its drivers."""
    port: int
    url: str
    start: str


_POSTGRESQL = _Server(
    "PostgreSQL",
    "postgresql",
    r'postgres|pgvector|psycopg|asyncpg|"pg"',
    5432,
    "postgresql://postgres@127.0.0.1:5432/postgres",
    'initdb -N -E UTF8 -U postgres "$TMPDIR/pg" && pg_ctl -D "$TMPDIR/pg" -o "-F -k \'\' -p {port}" start',
)
_MONGODB = _Server(
    "MongoDB",
    "mongodb",
    "mongo",
    27017,
    "mongodb://127.0.0.1:27017/test",
    'mongod --port {port} --dbpath "$(mktemp -d)" --nounixsocket --fork --logpath "$TMPDIR/mongod.log"',
)
_SERVERS = (
    _POSTGRESQL,
    _Server(
        "Redis",
        "redis-server",
        "redis|valkey",
        6379,
        "redis://127.0.0.1:6379",
        'redis-server --port {port} --dir "$TMPDIR" --daemonize yes',
    ),
    _MONGODB,
)
_NO_SERVER = re.compile(
    r"(?i)connection refused|ECONNREFUSED|connect call failed|connection to server on socket|buffering timed out"
    rf"|ServerSelection|{NEIGHBOUR.pattern}"
    r"|\b(DATABASE|DB|POSTGRES|REDIS|MONGO(DB)?)_(UR[IL]|HOST|NAME|USER)\b|settings\.DATABASES"
)
_TIMED_OUT = re.compile(r"was ended after [\d.]+ s")
_OF_A_SERVER = re.compile(r"(\w+_)?(DATABASE|DB|PG|POSTGRES|SQL|REDIS|MONGO)\w*")
_URL = re.compile(
    r"(?P<scheme>[\w+]+)://((?P<user>[\w-]*)(:[^@/]*)?@)?(?P<host>[\w.-]+)(:(?P<port>\d+))?/?(?P<db>[\w-]*)"
)
_DECLARES_DRIVERS = re.compile(r"package\.json|pyproject\.toml|requirements\.txt|.*/schema\.prisma")
_SETTINGS = re.compile(r"(.*/)?(settings|config|database|db)\w*(/\w+)?\.(py|[jt]s)")
_DEFAULT = re.compile(r"""\b([A-Z][A-Z_]+)(?:["'],\s*(?:default=)?| (?:\|\||\?\?) |: str = )["']([^"'{\s]+)["']""")
_LOOPBACK = "127.0.0.1"


def remedies(project: Project, said: str) -> Iterator[Remedy]:
    """A server for each that the errors or the project's files point to, and what PostgreSQL says that it lacks."""
    for kind, name in dict.fromkeys(re.findall(r'\b(role|database) "([\w-]{1,63})" does not exist', said)):
        port = _port(_POSTGRESQL, _variables(project), said)
        yield Remedy(
            f"the {kind} {name}", services=(_creation(port, *([[name], []] if kind == "role" else [[], [name]])),)
        )
    is_missing = _NO_SERVER.search(said)
    if not (is_missing or _TIMED_OUT.search(said)):
        return
    variables = _made_up_urls(project, said) | _defaults(project, said) | _variables(project)
    named = " ".join(
        [*variables.values(), *(each["image"] for each in _containers(project) if isinstance(each.get("image"), str))]
    )
    # MongoDB's drivers wait half a minute for it in each test, so the suite is ended before it says why.
    for server in _SERVERS if is_missing else [_MONGODB]:
        is_refused = re.search(rf"\b{server.port}\b", said)
        if is_refused or (re.search(server.sign, named) and not re.search(r"(?i)mysql|\b3306\b", said)):
            port = _port(server, variables, said)
            start = server.start.format(port=port)
            if server is _POSTGRESQL:
                start += f" && {_creation(port, *_roles_and_databases(variables))}"
            yield Remedy(server.name, before=f"provide {server.package}", services=(start,), env=variables)


def _variables(project: Project) -> dict[str, str]:
    """Those that name a server, with its host made this one. CI's prevail over Compose's, and those over examples."""
    found = example_variables(project)
    for table in (
        each.get(key) for each in (*_containers(project), *_ci_steps(project)) for key in ("environment", "env")
    ):
        pairs = (
            (each.partition("=")[::2] for each in table if isinstance(each, str))
            if isinstance(table, list)
            else _table(table).items()
        )
        found |= {name: value for name, value in pairs if isinstance(value, str) and "$" not in value}
    return {name: _here(name, value) for name, value in found.items() if _OF_A_SERVER.fullmatch(name) and value}


def _made_up_urls(project: Project, said: str) -> dict[str, str]:
    """A value for each URL variable that the errors name, if the project has a driver to go by."""
    declared = " ".join(project.text(path) for path in project.files if _DECLARES_DRIVERS.fullmatch(path))
    urls = {}
    for name in re.findall(r"\b(?:DATABASE|DB|POSTGRES|REDIS|MONGO(?:DB)?)_UR[IL]\b", said):
        named = (each for each in _SERVERS if re.search(each.sign, name.lower()))
        if server := next(named, None) or next((each for each in _SERVERS if re.search(each.sign, declared)), None):
            urls[name] = server.url
    return urls


def _defaults(project: Project, said: str) -> dict[str, str]:
    """If a host was not found: the variables to which the project's settings give the name of one as a default."""
    paths = filter(_SETTINGS.fullmatch, project.files if NEIGHBOUR.search(said) else ())
    found = (each for path in islice(paths, 20) for each in _DEFAULT.findall(project.text(path)))
    return {
        name: here for name, value in found if _OF_A_SERVER.fullmatch(name) and (here := _here(name, value)) != value
    }


def _here(name: str, value: str) -> str:
    if url := _URL.match(value):
        return value[: url.start("host")] + _LOOPBACK + value[url.end("host") :]
    return _LOOPBACK if re.search(r"(HOST(NAME)?|SERVER)$", name) else value


def _urls(server: _Server, variables: Mapping[str, str]) -> list[re.Match[str]]:
    return [url for url in map(_URL.match, variables.values()) if url and re.search(server.sign, url["scheme"])]


def _port(server: _Server, variables: Mapping[str, str], said: str) -> int:
    """The port that the project names for it, or one near the usual that was refused."""
    named = [url["port"] for url in _urls(server, variables)]
    numbers = [
        *named,
        *(value for name, value in variables.items() if name.endswith("PORT")),
        *re.findall(r"(?:port |1:)(\d+)", said),
    ]
    ports = (int(each) for each in numbers if each and each.isdecimal())
    return next((port for port in ports if str(port) in named or abs(port - server.port) < 10), server.port)


def _roles_and_databases(variables: Mapping[str, str]) -> tuple[list[str], list[str]]:
    urls = _urls(_POSTGRESQL, variables)
    roles = [*(url["user"] for url in urls), *(value for name, value in variables.items() if "USER" in name)]
    databases = [url["db"] for url in urls]
    databases += (
        value for name, value in variables.items() if re.search(r"(_DB|DATABASE|(?<!USER)(?<!HOST)NAME)$", name)
    )
    return _new_names(roles), _new_names([*databases, *roles])


def _new_names(names: list[str]) -> list[str]:
    return [name for name in dict.fromkeys(names) if name and name != "postgres" and re.fullmatch(r"[\w-]+", name)]


def _creation(port: int, roles: list[str], databases: list[str]) -> str:
    """The server asks for no password, so any that the project gives will do."""
    statements = [
        *(f'create user "{each}" superuser' for each in roles),
        *(f'create database "{each}"' for each in databases),
    ]
    options = (word for each in statements or ["select"] for word in ("-c", each))
    return shlex.join(["psql", "-h", _LOOPBACK, "-p", str(port), "-U", "postgres", "-d", "postgres", *options])


def _containers(project: Project) -> list[dict[Any, Any]]:
    """The services of its Compose files, and then those of its CI jobs."""
    holders = [*_documents(project, COMPOSE_FILE), *_ci_steps(project)]
    return [_table(each) for holder in holders for each in _table(holder.get("services")).values()]


def _ci_steps(project: Project) -> Iterator[dict[Any, Any]]:
    """Each CI job that has services or starts Compose's, after its workflow and before its steps."""
    for workflow in _documents(project, WORKFLOW):
        for job in map(_table, _table(workflow.get("jobs")).values()):
            steps = [*map(_table, listed)] if isinstance(listed := job.get("steps"), list) else []
            if "services" in job or any(
                isinstance(run := each.get("run"), str) and "compose " in run for each in steps
            ):
                yield from (workflow, job, *steps)


def _documents(project: Project, names: re.Pattern[str]) -> Iterator[dict[Any, Any]]:
    for path in sorted(filter(names.fullmatch, project.files)):
        with suppress(yaml.YAMLError, RecursionError):
            yield _table(yaml.load(project.text(path), yaml.BaseLoader))


def _table(value: object) -> dict[Any, Any]:
    return value if isinstance(value, dict) else {}
