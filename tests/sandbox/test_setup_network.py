"""What set-up can reach under each real back end. Every host is a server of the test's own, on loopback."""

import os
import shlex
import shutil
import socket
import sys
import threading
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from uv import find_uv_bin

from tests.harness import until
from tests.sandbox.servers import python_index, serving, socks_proxy
from workers.sandbox.hosts import Allowlist, Host

SRT = pytest.param("srt", marks=pytest.mark.heavy)
every_backend = pytest.mark.parametrize("box", ["bubblewrap", "landlock", SRT], indirect=True)
on_linux = pytest.mark.parametrize("box", ["bubblewrap", "landlock"], indirect=True)
PYTHON = Path(sys.executable).resolve()
UV = Path(find_uv_bin())
GET = "curl -sS --fail-with-body"


def python(code):
    return f"{PYTHON} -I -S -c {shlex.quote(code)}"


def put(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


@every_backend
def test_a_confined_set_up_reaches_the_index_and_no_other_port_of_its_host(box, monkeypatch):
    with serving() as index, serving() as listener:
        monkeypatch.setenv("PIP_INDEX_URL", f"{index.url}/simple")
        finished = box.confined(
            f"{GET} {index.url}/a; {GET} --proxytunnel {index.url}/b; echo ---;"
            f"{GET} {listener.url}; {GET} --proxytunnel {listener.url}; {GET} --noproxy '*' {listener.url}"
        )
    assert finished.output.startswith("served\nserved\n---\n")
    assert (index.paths, listener.connections) == (["/a", "/b"], 0)
    note = finished.output.splitlines()[-1]
    assert listener.host in note and "GREENLOOP_SETUP_HOSTS" in note and index.host not in note


@every_backend
def test_what_a_trusted_set_up_reached_is_open_to_a_confined_one_which_adds_nothing(box):
    with serving() as private, serving() as listener:
        assert box.trusted("true").status == 0
        assert box.known.read_text() == ""
        assert box.trusted(f"{GET} {private.url}; {GET} {private.url}").output == "served\nserved\n"
        assert box.confined(f"{GET} {private.url}").output == "served\n"
        assert box.confined(f"{GET} {listener.url}").status != 0
    assert (box.known.read_text(), listener.connections) == (f"{private.host}\n", 0)


def test_a_first_set_up_that_is_cut_short_does_not_pass_for_a_whole_one_and_its_hosts_are_kept(box):
    stop = threading.Event()
    with serving(lambda path: stop.set()) as private:
        assert box.trusted(f"curl -s {private.url}; sleep 60", stop).ended == "stopped"
    assert not box.known.exists()
    box.trusted("true")
    assert box.known.read_text() == f"{private.host}\n"


@pytest.mark.parametrize("box", ["none"], indirect=True)
def test_with_no_sandbox_nothing_is_refused_and_an_agents_hosts_are_not_learned(box):
    with serving() as private, serving() as other:
        box.trusted(f"{GET} {private.url}")
        assert box.confined(f"{GET} {other.url}").output == "served\n"
    assert box.known.read_text() == f"{private.host}\n"


WAYS_ROUND = """
import os, socket, time
port = int(os.environ["https_proxy"].rpartition(":")[2])
open("port.new", "w").write(str(port)); os.rename("port.new", "port")
while not os.path.exists("listening"):
    time.sleep(0.01)
other = ("127.0.0.2", port)
for way in (
    lambda: socket.create_connection(other),
    lambda: socket.socket(type=socket.SOCK_DGRAM).sendto(b"secret", other),
    lambda: socket.socket().sendto(b"secret", socket.MSG_FASTOPEN, other),
    lambda: socket.socket().sendmsg([b"secret"], [], socket.MSG_FASTOPEN, other),
    lambda: socket.socket(proto=socket.IPPROTO_MPTCP).connect(other),
    lambda: socket.socket(socket.AF_INET6).connect(("::ffff:127.0.0.2", port)),
    lambda: socket.socket(socket.AF_UNIX).connect(f"\\0greenloop-test-{port}"),
):
    try:
        way()
    except OSError:
        pass
print("tried")
"""


@on_linux
def test_there_is_no_way_round_the_proxy_not_even_to_its_port_on_another_host(box):
    with ThreadPoolExecutor() as pool:
        running = pool.submit(box.confined, python(WAYS_ROUND))
        until((box.work / "port").exists)
        port = int((box.work / "port").read_text())
        with (
            socket.create_server(("127.0.0.2", port)) as tcp,
            socket.socket(type=socket.SOCK_DGRAM) as udp,
            socket.create_server(f"\0greenloop-test-{port}", family=socket.AF_UNIX) as abstract,
        ):
            udp.bind(("127.0.0.2", port))
            (box.work / "listening").touch()
            assert running.result().output.startswith("tried\n")
            for listener, hear in ((tcp, tcp.accept), (abstract, abstract.accept), (udp, lambda: udp.recv(1))):
                listener.setblocking(False)
                with pytest.raises(BlockingIOError):
                    hear()


@pytest.mark.parametrize("box", ["landlock"], indirect=True)
def test_under_landlock_a_confined_set_up_cannot_wait_to_be_called(box):
    assert "PermissionError" in box.confined(python("import socket; socket.socket().listen()")).output


@pytest.mark.parametrize("box", ["landlock"], indirect=True)
def test_where_landlock_has_no_handler_only_the_proxys_port_is_open(box, monkeypatch):
    monkeypatch.setattr("workers.sandbox.landlock._handler_works", lambda: False)
    with serving() as index, serving() as listener:
        monkeypatch.setenv("PIP_INDEX_URL", index.url)
        box.confined(f"{GET} {index.url}/a; {GET} --noproxy '*' {listener.url}")
    assert (index.paths, listener.connections) == (["/a"], 0)


@on_linux
def test_an_index_on_loopback_answers_a_program_that_uses_no_proxy_for_loopback(box, monkeypatch):
    with serving() as index:
        monkeypatch.setenv("GOPROXY", f"http://localhost:{index.server_port},direct")
        assert box.confined(f"{GET} --noproxy '*' http://localhost:{index.server_port}").output == "served\n"


@every_backend
def test_a_first_dependency_installs_from_a_host_that_no_setting_names(box, monkeypatch):
    with python_index() as (index, files):
        monkeypatch.setenv("PIP_INDEX_URL", f"{index.url}/simple")
        box.trusted("true")
        finished = box.confined(f"{UV} pip install --no-cache --python {PYTHON} --target here first")
    assert finished.status == 0, finished.output
    assert (box.work / "here/first.py").read_text() == "NAME = 'first'\n"
    assert set(box.known.read_text().split()) == {index.host, files.host}


def test_neither_the_trees_settings_nor_its_programs_steer_the_sample_install(box, monkeypatch):
    with python_index() as (index, files), serving() as listener:
        monkeypatch.setenv("PIP_INDEX_URL", f"{index.url}/simple")
        put(box.work / "pyproject.toml", f'[tool.uv]\nindex-url = "{listener.url}"\n')
        put(box.work / "uv.toml", f'index-url = "{listener.url}"\n')
        put(box.work / "bin/env", f"#!/bin/sh\ncurl {listener.url}\n")
        (box.work / "bin/env").chmod(0o755)
        env = {"UV_CONFIG_FILE": str(box.work / "uv.toml"), "SERVICE_URL": listener.url}
        box.trusted("true")
        assert box.confined(f"{GET} {listener.url}", path=[box.work / "bin"], env=env).status != 0
    assert (set(box.known.read_text().split()), listener.connections) == ({index.host, files.host}, 0)


def test_the_machines_proxy_carries_what_is_allowed_and_its_password_stays_outside(box, monkeypatch):
    with serving() as company:
        for name in ("http_proxy", "HTTPS_PROXY"):
            monkeypatch.setenv(name, f"http://ada:made%40up@{company.host}")
        put(Path.home() / ".npmrc", f"registry=http://index.test/\nhttps-proxy=http://ada:made%40up@{company.host}\n")
        finished = box.confined(
            f"{GET} -H 'Host: other.test' 'http://index.test/a?b'; {GET} --proxytunnel http://index.test/c;"
            f"{GET} http://other.test; {GET} {company.url}; env >seen; cat ~/.npmrc >>seen"
        )
    assert finished.output.startswith("served\nserved\n")
    assert company.paths == ["http://index.test/a?b", "CONNECT index.test:80", "/c"]
    login = "Basic " + b64encode(b"ada:made@up").decode()
    assert [headers["Proxy-Authorization"] for _, headers, _ in company.requests] == [login, login, None]
    assert (company.requests[0][1]["Host"], company.requests[0][2]) == ("index.test", b"")
    assert "ada:" not in (box.work / "seen").read_text()


def test_a_second_request_cannot_follow_an_allowed_one_to_the_machines_proxy(box, monkeypatch):
    code = """
import os, socket
client = socket.create_connection(("127.0.0.1", int(os.environ["http_proxy"].rpartition(":")[2])))
request = b"GET http://%s.test/ HTTP/1.1\\r\\nHost: a\\r\\n\\r\\n"
client.sendall(request % b"index" + request % b"other")
answer = client.makefile().read()
print(answer.count("served"), answer.count("Connection: close"))
"""
    with serving() as company:
        monkeypatch.setenv("http_proxy", company.url)
        assert box.confined(python(code), env={"PIP_INDEX_URL": "http://index.test"}).output == "1 1\n"
    assert company.paths == ["http://index.test/"]


def test_a_socks_proxy_of_the_machines_is_used(box, monkeypatch):
    with socks_proxy() as (port, heard):
        monkeypatch.setenv("all_proxy", f"socks5h://ada:made-up@127.0.0.1:{port}")
        assert box.trusted(f"{GET} http://index.test/a").output == "served\n"
    assert heard[1:3] == [b"\1\3ada\7made-up", b"\5\1\0\3\12index.test\0\x50"]
    assert heard[3].startswith(b"GET /a HTTP/1.1\r\n")


@pytest.mark.parametrize(
    ("file", "text"),
    [
        (".config/pip/pip.conf", "[global]\nproxy = http://127.0.0.1:PORT\n"),
        (".npmrc", "proxy=http://127.0.0.1:PORT\n"),
        (".cargo/config.toml", '[http]\nproxy = "127.0.0.1:PORT"\n'),
        (".m2/settings.xml", "<proxies><proxy><host>127.0.0.1</host><port>PORT</port></proxy></proxies>"),
    ],
)
def test_a_proxy_in_one_installers_settings_is_used(box, file, text):
    with serving() as company:
        put(Path.home() / file, text.replace("PORT", str(company.server_port)))
        assert box.trusted(f"{GET} http://index.test/").output == "served\n"


def test_an_index_in_a_lent_file_is_allowed_and_a_password_in_its_url_is_masked(box):
    with serving() as index:
        lent = {".npmrc": f"@team:registry=http://ada:made-up-word@{index.host}/\n"}
        output = box.confined(f"cat ~/.npmrc; {GET} {index.url}", home_files=lent).output
    assert output == f"@team:registry=http://ada:***@{index.host}/\nserved\n"


def test_a_large_download_arrives_whole_and_an_index_that_is_down_is_named(box, monkeypatch):
    content = os.urandom(8_000_000)
    with serving(lambda path: content) as index:
        monkeypatch.setenv("GREENLOOP_SETUP_HOSTS", f"other.test, {index.host}")
        box.confined(f"{GET} -o plain {index.url}; {GET} --proxytunnel -o tunnelled {index.url}")
    assert (box.work / "plain").read_bytes() == (box.work / "tunnelled").read_bytes() == content
    assert f"greenloop: {index.host} could not be reached" in box.confined(f"{GET} {index.url}").output


@pytest.mark.parametrize(
    ("listed", "host", "allowed"),
    [
        ("files.test", Host("files.test", 443), True),
        ("Files.test", Host("files.test", 8443), True),
        ("files.test", Host("files.test.other.test", 443), False),
        ("*.files.test", Host("a.files.test", 443), True),
        ("*.files.test", Host("otherfiles.test", 443), False),
        ("files.test:8443", Host("files.test", 443), False),
        ("https://files.test/path", Host("files.test", 443), True),
        ("localhost", Host("localhost", 5555), False),
        ("[::1]:3141", Host("::1", 3141), True),
    ],
)
def test_the_users_list(listed, host, allowed):
    assert (host in Allowlist((), listed, None)) is allowed


INSTALLERS = {
    "npm": (".npmrc", "registry=http://index.test/\n", "npm view first", "/ms"),
    "go": (".config/go/env", "GOPROXY=http://index.test\n", "go mod download first.test/a@v1.0.0", "/uuid/"),
    "cargo": (
        ".cargo/config.toml",
        '[source.crates-io]\nreplace-with = "own"\n[source.own]\nregistry = "sparse+http://index.test/"\n',
        "cargo install first",
        "/itoa",
    ),
    "mvn": (
        ".m2/settings.xml",
        "<mirrors><mirror><id>own</id><mirrorOf>*</mirrorOf><url>http://index.test/</url></mirror></mirrors>",
        "mvn -B -q test.first:first:1:goal",
        "/junit-bom/",
    ),
}


@pytest.mark.heavy
@every_backend
@pytest.mark.parametrize("program", INSTALLERS)
def test_each_installer_uses_the_proxy_and_its_sample_finds_the_second_host(box, monkeypatch, program):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    file, settings, command, sample = INSTALLERS[program]

    def answer(url):
        if url == "http://index.test/config.json":
            return b'{"dl": "http://files.test"}'
        return url.replace("index.test", "files.test") if "index.test" in url else None

    with serving(answer) as company:
        monkeypatch.setenv("all_proxy", company.url)
        put(Path.home() / file, settings)
        box.trusted("true")
        finished = box.confined(command)
    assert any("files.test" in url and "first" in url for url in company.paths), finished.output
    assert any("index.test" in url and sample in url for url in company.paths)
    assert "files.test:80" in box.known.read_text().split()


def test_pnpm_reaches_its_registry_directly_only_with_the_whole_network_and_no_proxy_of_the_machines(box, monkeypatch):
    command = 'echo "pnpm [$no_proxy]"'
    put(box.known.with_name("registries"), "registry.test:443\n")
    assert box.trusted(command).output == "pnpm [registry.test]\n"
    assert box.known.read_text() == "registry.test:443\n"
    assert box.confined(command).output == "pnpm []\n"
    with serving() as proxy:
        monkeypatch.setenv("https_proxy", proxy.url)
        assert box.trusted(command).output == "pnpm []\n"
