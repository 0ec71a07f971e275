"""Which values are secrets. Every key here is drawn from a seeded generator, and opens nothing."""

import random
import string
import subprocess
import sys
from base64 import b64encode, urlsafe_b64encode
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.core.secrets import Secret, secret_values, secret_variables, without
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
        ("DB_PASSWORD=84629173", "84629173"),
        ("REDIS_PASSWORD={k8Lm2!qz", "{k8Lm2!qz"),
        ("REDIS_PASSWORD=<k8Lm2!qz", "<k8Lm2!qz"),
        ("DBPASS=Winter2026!", "Winter2026!"),
        ("ROOTPW=sunshine", "sunshine"),
        ("DB_PASSWORD_PROD=sunshine", "sunshine"),
        ("PASSWORD_REPORTING=Winter26", "Winter26"),
        ("PUBLIC_DB_PASSWORD=sunshine", "sunshine"),
        ("VAULT_SECRET_ID=6a174c20-f6de-a53c-74d2-6018fcceff64", "6a174c20-f6de-a53c-74d2-6018fcceff64"),
        ("DSN=host=x password=Autumn2026x dbname=x", "Autumn2026x"),
        ('{"dsn": "host=x password=Autumn2026x", "a": 1}', "Autumn2026x"),
        ("URL=jdbc:postgresql://db/x?password=Autumn2026x&ssl=true", "Autumn2026x"),
        ("ODBC=Uid=me;Pwd={Autumn;2026};Server=db", "Autumn;2026"),
        ("OPTIONS=--password=Autumn2026x --verbose", "Autumn2026x"),
        ("URL=postgres://app:Wi/nter26x@db/x", "Wi/nter26x"),
        ("BASIC_AUTH=admin:Winter2026!", "Winter2026!"),
        ("# mine\ndb:5432:shop:app:sunshine\n*:*:*:me:other\n", "sunshine"),
        ("*:*:*:app:sun\\:shine\r\n", "sun:shine"),
        ("db:\n  password: |\n    sunshine\n  user: me\n", "sunshine"),
        ("- token: >-\r\n    sun\r\n    shine\r\n", "sun shine"),
        ("password:\n  sunshine\n", "sunshine"),
        ("db: {password: sunshine, user: me}", "sunshine"),
        ("- name: DB_PASSWORD\n  value: sunshine\n", "sunshine"),
        ('password = """\nsunshine\n"""', "sunshine"),
        ("define('DB_PASSWORD', 'sunshine');", "sunshine"),
        ("['password' => 'sunshine']", "sunshine"),
        ("requirepass sunshine", "sunshine"),
        ("ADMIN_PIN=4829", "4829"),
        ("MNEMONIC=ripple scissors kick mammal", "ripple scissors kick mammal"),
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
        MAX_TOKENS=100_000
        MAX_OUTPUT_TOKEN=128000
        COST_PER_TOKEN=0.000015
        TOKEN_COOKIE=session
        TOKEN_ENCODING=cl100k_base
        TOKEN_LIFETIME=15minutes
        TOKEN_SIGNER=RS256-v2
        EOS_TOKEN=<|endoftext|>
        PASSWORD_HASHER=argon2
        PASSWORD_KDF=pbkdf2_sha256
        PASSWORD_RESET_URL=/accounts/reset
        PASSWORD_RESET_TIMEOUT=259200
        PASSWORD_CHECKER=shop.checks.Argon2Checker
        SECRETS_MANAGER=keyring
        AWS_SECRET_ID=shop/database
        CLIENT_ID=6a174c20-f6de-a53c-74d2-6018fcceff64
        CACHE_BYPASS=header
        LED_PIN=17
        ADMIN_PIN=1234
        SMTP_PASSWORD=<your password>
        SMTP_PASSWORD={{{{ smtp_password }}}}
        SMTP_PASSWORD=/run/secrets/smtp
        # The password should be long.
        secrets:
          - database
        credentials:
          region: europe
        SORT_KEY=created_at
        AUTH_PROVIDER=cognito
        commit_id = "{drawn(40, "0123456789abcdef")}"
        SECRET = os.environ["SECRET"]
    """
    assert values(settings) == set()


def test_the_kind_of_file_decides_what_is_a_value():
    def found(source, text):
        return [each.value for each in secret_values(source, text)]

    assert found("secrets/db_password.txt", "sunshine\n") == ["sunshine"]
    assert found("login.py", "password = form.password\nTOKEN = 'sunshine'") == ["sunshine"]
    assert found("tasks.md", "- [ ] Fix the token: refresh\n- [ ] Use DB_PASSWORD=Winter26") == ["Winter26"]


def test_a_password_inside_a_variable_is_found():
    assert "sunshine" in {each.value for each in secret_variables({"DSN": "host=x password=sunshine dbname=x"})}


@pytest.mark.heavy
def test_a_web_token_is_a_key_only_if_a_service_issued_it(monkeypatch, tmp_path):
    def token(claims):
        parts = (urlsafe_b64encode(each.encode()).decode().rstrip("=") for each in ('{"alg":"HS256"}', claims))
        return ".".join((*parts, drawn(43)))

    monkeypatch.setenv("GREENLOOP_HOME", str(tmp_path))
    made_up = token('{"sub":"alice","exp":1700000000}')
    assert keys_in(f'token = "{made_up}"') == []
    issued = token(f'{{"iss":"https://login.shop.invalid","sub":"{drawn(20)}"}}')
    assert [each.value for each in keys_in(f'token = "{issued}"')] == [issued]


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
        f"hf_{drawn(34, string.ascii_letters)}",
        *(f"ghp_{drawn(36)}", f"sk_live_{drawn(24)}", f"sk-ant-api03-{drawn(95)}", f"sk-proj-{drawn(48)}"),
        *(f"AKIA{drawn(16, string.ascii_uppercase)}", f"AIza{drawn(35)}", pem("RSA PRIVATE KEY", drawn(640))),
    ):
        assert [each.value for each in keys_in(f'KEY = """{key}"""')] == [key]
    for fake in (
        *(f"ghp_{'x' * 36}", f"ghp_{string.ascii_lowercase}0123456789", f"sk_live_FAKE{drawn(20)}", "sk-test-123"),
        *("AKIAIOSFODNN7EXAMPLE", "postgres://user:s3cretpass@localhost/db", pem("PRIVATE KEY", "A" * 640)),
        *("sk-ant-api03-test-key-for-unit-tests-only", "sk-proj-test_key_for_the_redaction_unit_test"),
        *("AKIATESTTESTTESTTEST", "AKIAINVALIDACCESSKEY", f"ghp_{'test' * 9}", "sk-ant-api03-InvalidKeyUsedInTests"),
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
