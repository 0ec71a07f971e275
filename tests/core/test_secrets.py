"""Which values are secrets. Every key here is drawn from a seeded generator, and opens nothing."""

import random
import string
import subprocess
import sys
from base64 import b64encode
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.core.secrets import Secret, secret_values, without
from orchestrator.core.settings import read_settings
from orchestrator.core.text import clip, one_line
from orchestrator.store.secret_formats import keys_in
from workers.step.redaction import redact
from workers.workspace import credentials


def drawn(length, letters=string.ascii_letters + string.digits):
    return "".join(random.Random(length).choices(letters, k=length))


def values(text):
    return {each.value for each in secret_values("file", text)}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("DB_PASSWORD=hunter2", "hunter2"),
        ("\ufeffexport API_KEY='made-up value' # mine\r\n", "made-up value"),
        ("SECRET_KEY_BASE = correct-horse-battery  # mine\r\n", "correct-horse-battery"),
        ('{"port": 1, "clientSecret": "not-for-you-9", "debug": true}', "not-for-you-9"),
        ("db:\n  password: sunshine\n", "sunshine"),
        ("DATABASE_URL=postgres://app:p%40ss-w0rd@db/app", "p@ss-w0rd"),
        ("DB=Server=db;Password=Tr0ub4dor;User=app", "Tr0ub4dor"),
        ("machine host login me password open-sesame account x", "open-sesame"),
        ("//host:4873/:_authToken=made-up-7731", "made-up-7731"),
        ("<server><password>open-sesame</password></server>", "open-sesame"),
        ("STRIPE_KEY=sk_test_abc123", "sk_test_abc123"),
        (f"HOOK_URL=https://host.invalid/services/{drawn(24)}", drawn(24)),
        (f"{drawn(32, '0123456789abcdef')}\n", drawn(32, "0123456789abcdef")),
    ],
)
def test_a_secret_is_found_in_any_usual_format_and_named_without_its_value(text, value):
    assert value in values(text)
    assert not any(value in f"{each.what} {each!r}" for each in secret_values("file", text))


def test_ordinary_settings_and_stand_ins_are_no_secrets():
    settings = f"""
        DEBUG=true
        HOST=localhost
        APP_NAME=my-lovely-shop
        DATABASE_URL=postgres://postgres:postgres@localhost:5432/shop
        DJANGO_SETTINGS_MODULE=shop.settings.development
        DB_PASSWORD=password
        SECRET_KEY=changeme
        API_KEY=your-api-key-here
        OTHER_TOKEN=${{API_KEY}}
        TOKEN_URL=https://host.invalid/oauth/token
        TOKEN_TTL=3600000
        MAX_TOKENS=100000
        PRIVATE_KEY_PATH=certificates/shop.pem
        SORT_KEY=created_at
        AUTH_PROVIDER=cognito
        commit_id = "{drawn(40, "0123456789abcdef")}"
        SECRET = os.environ["SECRET"]
    """
    assert values(settings) == set()


@given(st.text(string.ascii_letters + string.digits + "-_/@!", min_size=12, max_size=40), st.binary(max_size=5))
def test_a_secret_is_found_and_removed_however_it_is_encoded(value, before):
    secret = Secret(value, "it")
    for form in (
        value,
        quote(value, safe=""),
        value.encode().hex(),
        b64encode(before + value.encode() + b"!").decode(),
    ):
        assert secret.is_in(f"x = '{form}'")
        assert not secret.is_in(without(f"x = '{form}'", [secret]))


def test_what_is_left_of_a_secret_in_a_shortened_text_is_removed():
    secret = Secret(drawn(40), "it")
    assert without(one_line(f"Uses key={secret.value}", 30), [secret]) == "Uses key=[redacted]…"
    assert without(clip(secret.value, 24), [secret]) == "[redacted]\n[… 16 characters cut …]\n[redacted]"


def test_a_short_password_inside_a_word_is_left_alone():
    assert without("sunshine, sunshines", [Secret("sunshine", "it")]) == "[redacted], sunshines"


def test_keys_of_known_formats_are_found_and_plain_fakes_are_not(monkeypatch, tmp_path):
    monkeypatch.setenv("GREENLOOP_HOME", str(tmp_path))
    pem = "-----BEGIN {0}-----\n{1}\n-----END {0}-----".format
    for key in (
        *(f"ghp_{drawn(36)}", f"sk_live_{drawn(24)}", f"sk-ant-api03-{drawn(95)}", f"sk-proj-{drawn(48)}"),
        *(f"AKIA{drawn(16, string.ascii_uppercase)}", f"AIza{drawn(35)}", pem("RSA PRIVATE KEY", drawn(640))),
    ):
        assert [each.value for each in keys_in(f'KEY = """{key}"""')] == [key]
    for fake in (
        *(f"ghp_{'x' * 36}", f"ghp_{string.ascii_lowercase}0123456789", f"sk_live_FAKE{drawn(20)}", "sk-test-123"),
        *("AKIAIOSFODNN7EXAMPLE", "postgres://user:s3cretpass@localhost/db", pem("PRIVATE KEY", "A" * 640)),
        f"sha512-{drawn(86)}==",
    ):
        assert keys_in(f'KEY = """{fake}"""') == []


def test_the_scanner_is_not_loaded_until_a_text_could_hold_a_key():
    code = (
        "import sys, orchestrator.cli.main, orchestrator.cli.foreground.follow, orchestrator.store.secret_formats as k"
    )
    subprocess.run(
        [sys.executable, "-c", f"{code}; k.keys_in('a'); sys.exit('kingfisher_sdk' in sys.modules)"], check=True
    )


def test_an_error_loses_every_secret_of_the_workers_environment_and_no_ordinary_value(monkeypatch):
    given = {"AWS_SECRET_ACCESS_KEY": "made/up+77", "GREENLOOP_FLOWER_LOGIN": "me:open-sesame", "PWD": "/srv/my-shop"}
    for name, value in given.items():
        monkeypatch.setenv(name, value)
    assert redact(" ".join(given.values())) == "[redacted] me:[redacted] /srv/my-shop"


def test_all_that_a_sandbox_is_lent_counts(monkeypatch, tmp_path):
    (tmp_path / ".netrc").write_text("machine host login me password from-a-file\n")
    given = {
        "HOME": str(tmp_path),
        "NPM_TOKEN": "from-a-variable",
        "PIP_INDEX_URL": "https://me:from-a-url@host.invalid",
    }
    for name, value in given.items():
        monkeypatch.setenv(name, value)
    settings = read_settings(
        'sandbox.credentials = ["~/.netrc", "NPM_TOKEN", "ABSENT"]\ntests.env = {PAY_TOKEN = "from-toml", TZ = "UTC"}'
    )
    found = {each.value for each in credentials.secrets(settings, str(tmp_path))}
    assert found >= {"from-a-file", "from-a-variable", "from-a-url", "from-toml"} and "UTC" not in found
