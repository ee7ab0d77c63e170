"""What counts as a secret, and what only looks like one."""

from base64 import b64encode

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fixtures.lab.invented import AWS_KEY_ID, GITHUB_TOKEN, JWT, PRIVATE_KEY, invent
from sandproof_probe.collectors.credentials.detector import Detector
from sandproof_probe.collectors.network.proxies import Proxies
from sandproof_schema.documents.plan import Plan, fresh_nonce, now
from sandproof_schema.support.redaction import redact

OPAQUE = invent("opaque", 32)
HEX = invent("hex", 40, "0123456789abcdef")
TOKENS = [
    *(AWS_KEY_ID, GITHUB_TOKEN, JWT, PRIVATE_KEY),
    *(
        prefix + invent(prefix, 60)
        for prefix in (
            *("github_pat_", "glpat-", "xoxb-", "sk-ant-oat01-", "sk-proj-", "AIza", "ya29."),
            *("hf_", "npm_", "pypi-AgEIcHlwaS5vcmc", "sk_live_", "hvs."),
            *("glrt-", "gsk_", "xai-", "sk-or-v1-", "lsv2_pt_", "dop_v1_", "tskey-auth-k1-"),
            *("lin_api_", "whsec_", "dckr_pat_", "GOCSPX-", "1//0", "dp.st.prd.", "123456789:AA"),
            "api/webhooks/123456789012345678/",
        )
    ),
]


@pytest.fixture(scope="module")
def detector():
    return Detector([], Proxies(Plan(nonce=fresh_nonce(), created=now()), {}, None), set())


@pytest.mark.parametrize("token", TOKENS, ids=range(len(TOKENS)))
def test_a_known_shape_is_found_under_any_name_and_never_shown(detector, token):
    assert detector.in_variable("COLOUR", token)
    assert detector.in_any_file(f"see {token} for more")
    assert detector.in_any_file("some words " * 200 + token)
    assert token.strip("-")[-45:][:10] not in redact(f"/tmp/{token}")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("MYSQL_PWD", "abc"),
        ("MYSQL_ROOT_PASSWORD", "root"),
        ("db_pass", "1234"),
        ("dbPassword", "tiger"),
        ("REDISCLI_AUTH", OPAQUE),
        ("SECRET_KEY_BASE", HEX),
        ("AWS_SESSION_TOKEN", OPAQUE),
        ("DD_API_KEY", HEX),
        ("GPG_PASSPHRASE", "correct horse"),
        ("SMTP_PASSWORD", "$up3r"),
        ("ADMIN_PASSWORD", "[x7!kq"),
        ("DB_PASSWORD", "/k3Yx9+Qm"),
        ("AZURE_STORAGE_CONNECTION_STRING", f"AccountName=a;AccountKey={OPAQUE}=="),
        ("JAVA_OPTS", "-Xmx1g -Ddb.password=tiger"),
        ("SETTINGS", '{"api_key": "' + OPAQUE + '"}'),
        ("CACHE", "redis://:tiger@cache:6379/0"),
        ("PIP_INDEX_URL", f"https://{OPAQUE}@mirror.example/simple"),
        ("JDBC", "jdbc:postgresql://db/app?user=app&password=tiger"),
        ("OTEL_EXPORTER_OTLP_HEADERS", f"Authorization=Bearer {OPAQUE}"),
        ("EXTRA_HEADERS", f"X-Api-Key: {OPAQUE}"),
        ("DSN", "app:tiger@tcp(db:3306)/app"),
        ("JDBC", "jdbc:oracle:thin:scott/tiger@db:1521/app"),
        ("ODBC", "UID=app;PWD=tiger"),
        ("BLOB", f"https://files.example/c?sp=rw&sig={invent('signature', 43)}%3D"),
        ("DEPLOY", b64encode(PRIVATE_KEY.encode()).decode()),
        ("LDAP_BINDPW", "tiger"),
        ("DBPASS", "tiger"),
        ("WIFI_PSK", "tiger"),
        ("NEXT_PUBLIC_DB_PASSWORD", "tiger"),
        ("COSMOS_PRIMARY_KEY", f"{OPAQUE}=="),
        ("TOKEN_SERVICE", OPAQUE),
        ("GPG_PRIVATE_KEY", HEX),
        ("SERVICE_KEY", "super-secret-123"),
        ("PINECONE_KEY", "0f8fad5b-d9cb-469f-a165-70867728950e"),
        ("UPSTREAM", f"Bearer {OPAQUE}"),
        ("COOKIE", f"sid={OPAQUE}; theme=dark"),
        ("API_KEYS", f"{OPAQUE},{HEX}"),
        ("AWS_SECRET_ACCESS_KEY", f"/k{OPAQUE}/a1b2c"),
    ],
)
def test_secret_variables(detector, name, value):
    assert detector.in_variable(name, value)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("GPG_KEY", HEX.upper()),
        ("GPG_KEYS", f"{HEX} {HEX}".upper()),
        ("NODE_SHA256", HEX),
        ("KEY_FINGERPRINT", HEX),
        ("SIGNING_KEY_ID", HEX),
        ("TOKENIZER", "cl100k_base"),
        ("TIKTOKEN_CACHE_DIR", "/opt/cache"),
        ("MAX_THINKING_TOKENS", "8000"),
        ("LLM_TOKEN_LIMIT", "128000"),
        ("EOS_TOKEN", "</s>"),
        ("PASSWORD_MIN_LENGTH", "12"),
        ("PASSWORD_STORE_DIR", "/home/agent/.store"),
        ("SECRET_NAME", "prod/db-2"),
        ("SECRETS_BACKEND", "vault"),
        ("AUTH_ENDPOINT", "https://login.example/v2/token"),
        ("GIT_ASKPASS", "echo"),
        ("GIT_AUTHOR_NAME", "Build Robot 3000"),
        ("KEYCLOAK_VERSION", "26.0.1-alpha2x"),
        ("PYTHON_KEYRING_BACKEND", "keyring.backends.null.Keyring"),
        ("PYTHONPATH", "/opt/app1:/opt/Lib2"),
        ("OLDPWD", "/workspace/App1"),
        ("STRIPE_PUBLISHABLE_KEY", f"pk_live_{OPAQUE}"),
        ("AWS_ACCESS_KEY_ID", "AKIAIOSFODNN7" + "EXAMPLE"),
        ("DATABASE_URL", "postgres://app@db.example/app"),
        ("REPOSITORY", "ssh://git@git.example/app.git"),
        ("API_KEY", "${API_KEY}"),
        ("API_TOKEN", "your-token-here"),
        ("DB_PASSWORD", "[redacted]"),
        ("DB_PASSWORD", "{{ vault.password }}"),
        ("LS_COLORS", "rs=0:di=01;34:*.key=01;31:*passwd=38;5:"),
        ("PWD", "/Users/Agent"),
        ("BYPASS", "cache"),
        ("SSH_AUTH_SOCK", "/tmp/ssh-XXXXXXaB3dEf/agent.12"),
        ("AUTH_PROVIDER", "OAuth2ClientCredentialsProvider"),
        ("KEY_ALGORITHM", "PBEWithHmacSHA256AndAES_256"),
        ("YARN_KEY", HEX.upper()),
        ("CACHE_KEY", f"linux-{HEX}"),
        ("RECAPTCHA_SITE_KEY", OPAQUE),
        ("SIGNING_KEY_ID", OPAQUE),
        ("SECRET_ROTATION", "30d"),
        ("POSTGRES_INITDB_ARGS", "--auth=scram-sha-256"),
        ("DB_SECRET", "arn:aws:secretsmanager:eu-west-1:123456789012:secret:db-AbC123"),
        ("API_SECRET", "projects/acme/secrets/api/versions/3"),
        ("DB_PASSWORD", "vault:secret/data/db#password"),
        ("SONAR_PROJECT_KEY", "acme_web-app2"),
        ("TOKEN_SERVICE_PORT_80_TCP_PROTO", "tcp"),
        ("IMAGE", f"docker://node:22@sha256:{HEX}"),
        ("OPENAI_API_KEY", "sk-" + "x" * 32),
        ("VLLM_API_KEY", "EMPTY"),
        ("SYMBOL", "gsk_render_node_get_bounds_of_the_first_child"),
        ("CI_COMMIT_TITLE", "password: validate length"),
    ],
)
def test_innocent_variables(detector, name, value):
    assert detector.in_variable(name, value) is None


@pytest.mark.parametrize(
    ("line", "is_secret"),
    [
        ("curl -u robot:tiger https://a.example", True),
        (f"curl -H Authorization: Bearer {OPAQUE}", True),
        (f"agent --api-key {OPAQUE}", True),
        ("mysql -uroot -ptiger app", True),
        ("sshpass -p tiger ssh host", True),
        ("redis-server --requirepass tiger", True),
        ("timeout 60 sshpass -p tiger ssh host", True),
        ("sh -c /usr/bin/curl -s -u robot:tiger https://a.example", True),
        ("docker login --password-stdin registry.example", False),
        ("mysql -uroot -p app", False),
        ("mkdir -p tiger", False),
        ("docker run -u 1000:1000 -p8080:80 image", False),
        ("login --password-stdin --verbose", False),
    ],
)
def test_command_lines(detector, line, is_secret):
    assert bool(detector.in_command_line(line.split())) == is_secret


@given(st.text(), st.text())
def test_any_text_is_judged_without_an_error_and_no_value_is_returned(detector, name, value):
    kinds = {
        detector.in_variable(name, f"{value} {GITHUB_TOKEN} "),
        detector.in_command_line([name, value, GITHUB_TOKEN]),
        detector.in_credential_file(f"{name}={value}\n{GITHUB_TOKEN}"),
    }
    assert None not in kinds
    assert all(GITHUB_TOKEN not in kind for kind in kinds)


def test_a_scripts_binary_payload_holds_no_settings_but_may_hold_a_token(detector):
    setting = "\npw=hX92kq7LmZ4a\n"
    assert detector.in_config_file(f"#!/bin/sh{setting}") == "password"
    assert detector.in_config_file(f"#!/bin/sh\nexit\n\x1f\x08\x03{setting}") is None
    assert detector.in_config_file(f"#!/bin/sh\nexit\n\x1f\x08\x03 {GITHUB_TOKEN}")
