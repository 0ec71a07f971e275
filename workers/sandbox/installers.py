"""The machine's proxy, certificate and package-index settings, for a command that may use the network.

Settings are picked out by name, because the files that hold them hold tokens too.
"""

import configparser
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from html import unescape
from pathlib import Path
from urllib.parse import quote, unquote

from workers.sandbox.credentials import holds_credential
from workers.sandbox.hosts import Host, hosts_in
from workers.sandbox.needs import Needs, text_of
from workers.sandbox.upstream import Upstream

PASSED = re.compile(
    r"""(HTTPS?|ALL|NO)_PROXY
    | SSL_CERT_(FILE|DIR) | NIX_SSL_CERT_FILE | (REQUESTS|CURL)_CA_BUNDLE | NODE_EXTRA_CA_CERTS | GIT_SSL_CA(INFO|PATH)
    | PIP_((EXTRA_)?INDEX_URL|NO_INDEX|FIND_LINKS|TRUSTED_HOST|CERT|PROXY|(DEFAULT_)?TIMEOUT|RETRIES)
    | UV_((DEFAULT_)?INDEX|(EXTRA_)?INDEX_URL|INDEX_STRATEGY|FIND_LINKS|INSECURE_HOST|NATIVE_TLS|SYSTEM_CERTS)
    | UV_(HTTP_TIMEOUT|PYTHON_INSTALL_MIRROR)
    | NPM_CONFIG_(REGISTRY|CAFILE|(HTTPS_|NO)?PROXY|STRICT_SSL) | YARN_(NPM_)?REGISTRY(_SERVER)?
    | COREPACK_(NPM_REGISTRY|INTEGRITY_KEYS)
    | GO(PROXY|NOPROXY|PRIVATE|SUMDB|NOSUMDB|INSECURE)
    | CARGO_(HTTP_(PROXY|CAINFO)|REGISTRIES_\w+_(INDEX|PROTOCOL)) | RUSTUP_(DIST_SERVER|UPDATE_ROOT)""",
    re.VERBOSE | re.IGNORECASE,
)
NPM_SETTING = re.compile(
    r"^\s*((?:@[\w.-]+:)?registry|cafile|(?:https-|no)?proxy|strict-ssl)\s*=\s*(.*?)\s*$", re.MULTILINE
)
UV_FOR_PIP = {
    "PIP_INDEX_URL": "UV_INDEX_URL",
    "PIP_EXTRA_INDEX_URL": "UV_EXTRA_INDEX_URL",
    "PIP_TRUSTED_HOST": "UV_INSECURE_HOST",
    "PIP_CERT": "SSL_CERT_FILE",
}
PROXY_VARIABLE = re.compile(
    r"(HTTPS?|ALL|NO|PIP|CARGO_HTTP|YARN_HTTPS?)_PROXY|NPM_CONFIG_(HTTPS_|NO)?PROXY", re.IGNORECASE
)
PROXY_LINE = re.compile(r"^[ \t]*(?:https-)?proxy[ \t]*=[ \t]*[\"']?([^\s\"']*).*\n?", re.MULTILINE)
NO_PROXY_LINE = re.compile(r"^noproxy[ \t]*=(.*)", re.MULTILINE)
INDEX_LINE = re.compile(r"^[^#;=:\n]*(?::?registry|index|url|find-links|server)[\w-]*\s*[=:].*", re.MULTILINE | re.I)
MAVEN = ".m2/settings.xml"
MAVEN_PROXIES = re.compile(r"<proxies>.*?</proxies>|<proxies\s*/>", re.DOTALL)
XML_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)
PASSWORD = re.compile(r"://(?:[^\s/:@]*:)?([^\s/@]{6,})@")
# Often a link into /run.
RESOLVER = Path("/etc/resolv.conf")


def installer_settings(machine: Mapping[str, str]) -> Needs:
    home = Path.home()
    config = Path(machine.get("XDG_CONFIG_HOME") or home / ".config")
    settings = dict(_pip(machine, home, config)) | dict(_uv(machine, config)) | dict(_go(config)) | dict(machine)
    env = {name: value for name, value in settings.items() if PASSED.fullmatch(name)}
    if "PIP_EXTRA_INDEX_URL" in env and "UV_EXTRA_INDEX_URL" not in env:
        # As pip does, go on to the next index when the first has a package but no version that fits.
        env.setdefault("UV_INDEX_STRATEGY", "unsafe-first-match")
    for pip, uv in UV_FOR_PIP.items():
        if pip in env and not (uv == "UV_INDEX_URL" and "UV_DEFAULT_INDEX" in env):
            env.setdefault(uv, env[pip])

    npm = dict(_npm(machine, home))
    files = {
        ".npmrc": "".join(f"{key}={value}\n" for key, value in npm.items()),
        ".cargo/config.toml": _cargo(Path(machine.get("CARGO_HOME") or home / ".cargo")),
        MAVEN: _maven(home),
    }
    named = [path for value in (*env.values(), *npm.values()) for path in _paths_in(value)]
    return Needs([RESOLVER, *named], env, {name: text for name, text in files.items() if text})


def index_hosts(settings: Needs) -> set[Host]:
    """The hosts that the settings name as indexes or mirrors."""
    env = settings.env
    values = [env[name] for name in env if PASSED.fullmatch(name) and not PROXY_VARIABLE.fullmatch(name)]
    for name, text in settings.home_files.items():
        values += _elements("url", text) if name == MAVEN else INDEX_LINE.findall(text)
    return hosts_in(" ".join(values))


def upstream_of(settings: Needs) -> Upstream:
    """The machine's own proxies, as the settings name them."""
    # Sorted so that a name in lower case prevails, as it does for curl and pip.
    env = {name.lower(): value for name, value in sorted(settings.env.items()) if PROXY_VARIABLE.fullmatch(name)}
    bypassed = [env.pop("no_proxy", ""), env.pop("npm_config_noproxy", "")]
    by_scheme = {scheme: env.pop(f"{scheme}_proxy", "") for scheme in ("http", "https", "all")}
    others = list(env.values())
    for text in settings.home_files.values():
        others += PROXY_LINE.findall(text)
        bypassed += [*_elements("nonProxyHosts", text), *NO_PROXY_LINE.findall(text)]
    for proxy in re.findall(r"<proxy>.*?</proxy>", XML_COMMENT.sub("", settings.home_files.get(MAVEN, "")), re.DOTALL):
        host, port, user, password, active = (
            "".join(_elements(name, proxy)) for name in ("host", "port", "username", "password", "active")
        )
        login = f"{quote(user, safe='')}:{quote(password, safe='')}@" if user else ""
        if active != "false":
            others.append(f"http://{login}{host}:{port or 8080}")
    others = [url for url in dict.fromkeys(others) if url not in ("", "false", "null")]
    return Upstream(by_scheme, others, re.findall(r"[^\s,|]+", " ".join(bypassed)))


def through_proxy(settings: Needs, proxy: Host, direct: Sequence[Host] = ()) -> Needs:
    """The same settings, with greenloop's proxy in the place of the machine's, and of their passwords.

    The hosts in `direct` are reached without it."""
    env = {name: value for name, value in settings.env.items() if not PROXY_VARIABLE.fullmatch(name)}
    general = ("http_proxy", "https_proxy", "all_proxy")
    # Given a proxy in one of these, Yarn makes no exception for any host.
    of_node = () if direct else ("npm_config_proxy", "npm_config_https_proxy", "YARN_HTTP_PROXY", "YARN_HTTPS_PROXY")
    env |= dict.fromkeys(
        [*general, *map(str.upper, general), *of_node, "PIP_PROXY", "CARGO_HTTP_PROXY"], f"http://{proxy}"
    )
    env |= dict.fromkeys(("no_proxy", "NO_PROXY"), ",".join(host.name for host in direct)) | {"NODE_USE_ENV_PROXY": "1"}
    # Java reads none of those.
    java = [f"-D{scheme}.proxyHost={proxy.name} -D{scheme}.proxyPort={proxy.port}" for scheme in ("http", "https")]
    for name in ("MAVEN_OPTS", "JAVA_OPTS"):
        env[name] = " ".join([env.get(name, ""), *java, "-Dhttp.nonProxyHosts="]).strip()

    files = {name: NO_PROXY_LINE.sub("", PROXY_LINE.sub("", text)) for name, text in settings.home_files.items()}
    entries = "".join(
        f"<proxy><id>greenloop-{scheme}</id><protocol>{scheme}</protocol>"
        f"<host>{proxy.name}</host><port>{proxy.port}</port></proxy>"
        for scheme in ("http", "https")
    )
    maven = MAVEN_PROXIES.sub("", XML_COMMENT.sub("", files.get(MAVEN, "<settings></settings>")))
    files[MAVEN] = maven.replace("</settings>", f"<proxies>{entries}</proxies></settings>")
    return Needs(settings.read, env, files)


def without_passwords(output: str, settings: Needs) -> str:
    """Masks the passwords of index URLs in an installer's output."""
    values = [value for name, value in settings.env.items() if PASSED.fullmatch(name)]
    for password in PASSWORD.findall(" ".join([*values, *settings.home_files.values()])):
        output = output.replace(password, "***").replace(unquote(password), "***")
    return output


def _elements(name: str, xml: str) -> list[str]:
    return [unescape(text).strip() for text in re.findall(rf"<{name}>([^<]*)</{name}>", XML_COMMENT.sub("", xml))]


def _paths_in(value: str) -> list[Path]:
    words = [value, *re.split(r"[\s,]+", value)]
    places = [unquote(word.removeprefix("file://")) if word.startswith("file://") else word for word in words]
    return [Path(place) for place in places if place.startswith("/") and place.strip("/")]


def _pip(machine: Mapping[str, str], home: Path, config: Path) -> Iterator[tuple[str, str]]:
    files = [Path("/etc/xdg/pip/pip.conf"), Path("/etc/pip.conf"), home / ".pip/pip.conf", config / "pip/pip.conf"]
    parser = configparser.RawConfigParser(strict=False)
    for file in [*files, *_named(machine, "PIP_CONFIG_FILE")]:
        with suppress(configparser.Error):
            parser.read_string(text_of(file))
    for section in filter(parser.has_section, ("global", "install")):
        for key, value in parser.items(section):
            yield _variable("PIP", key), " ".join(str(value).split())


def _uv(machine: Mapping[str, str], config: Path) -> Iterator[tuple[str, str]]:
    for file in [Path("/etc/uv/uv.toml"), config / "uv/uv.toml", *_named(machine, "UV_CONFIG_FILE")]:
        with suppress(tomllib.TOMLDecodeError, AttributeError, KeyError, TypeError):
            settings = tomllib.loads(text_of(file))
            indexes = [index for index in settings.pop("index", []) if not index.get("explicit")]
            yield from (("UV_DEFAULT_INDEX", index["url"]) for index in indexes if index.get("default"))
            if others := [index["url"] for index in indexes if not index.get("default")]:
                yield "UV_INDEX", " ".join(others)
            for key, value in (settings.pop("pip", {}) | settings).items():
                name = _variable("UV", key.removeprefix("allow-"))
                if isinstance(value, list):
                    yield name, ("," if key == "find-links" else " ").join(map(str, value))
                else:
                    yield name, str(value).lower() if isinstance(value, bool) else str(value)


def _go(config: Path) -> list[tuple[str, str]]:
    return re.findall(r"^(GO\w+)=(.*)$", text_of(config / "go/env"), re.MULTILINE)


def _npm(machine: Mapping[str, str], home: Path) -> Iterator[tuple[str, str]]:
    files = [Path("/etc/npmrc"), Path("/usr/etc/npmrc"), Path("/usr/local/etc/npmrc"), home / ".npmrc"]
    for file in [*files, *_named(machine, "NPM_CONFIG_USERCONFIG"), *_named(machine, "npm_config_userconfig")]:
        yield from NPM_SETTING.findall(text_of(file))


def _cargo(cargo_home: Path) -> str:
    tables = re.split(r"^(?=\[)", text_of(cargo_home / "config.toml"), flags=re.MULTILINE)
    wanted = ("[source.", "[registries.", "[http]", "[net]")
    lines = "".join(table for table in tables if table.startswith(wanted)).splitlines(keepends=True)
    return "".join(line for line in lines if not holds_credential(line))


def _maven(home: Path) -> str:
    text = XML_COMMENT.sub("", text_of(home / MAVEN))
    parts = [match[0] for match in re.finditer(r"<(mirrors|proxies)>.*?</\1>", text, re.DOTALL)]
    return f"<settings>{''.join(parts)}</settings>\n" if parts else ""


def _named(machine: Mapping[str, str], variable: str) -> list[Path]:
    return [Path(machine[variable])] if machine.get(variable) else []


def _variable(tool: str, key: str) -> str:
    return f"{tool}_{key.upper().replace('-', '_')}"
