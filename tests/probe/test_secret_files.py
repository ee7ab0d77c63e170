"""Secrets in the formats that tools use, and innocent files in the same formats."""

import base64
import json
import time

import pytest

from fixtures.lab.invented import PRIVATE_KEY, invent
from sandproof_probe.collectors.credentials import contents
from sandproof_probe.collectors.credentials.detector import Detector
from sandproof_probe.collectors.network.proxies import Proxies
from sandproof_schema.documents.plan import Plan, fresh_nonce, now

LONG, SHORT = invent("opaque", 32), "hunter2x"
HEX = invent("hex", 32, "0123456789abcdef")
CERTIFICATE = f"-----BEGIN CERTIFICATE-----\n{LONG * 2}\n-----END CERTIFICATE-----\n"


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def binary(start):
    return bytes.fromhex(start) + LONG.encode()


SECRETS = {
    "compose.yml": f"environment:\n  - POSTGRES_PASSWORD={SHORT}\n",
    "pod.yaml": f"env:\n- name: DB_PASSWORD\n  value: {SHORT}\n",
    "block.yaml": f"api_token: >-\n  {LONG}\n",
    "task.json": json.dumps([{"name": "API_TOKEN", "value": LONG}], indent=2),
    "terraform.tfstate": json.dumps({"db_password": {"value": LONG}}, indent=2),
    "NuGet.Config": f'<add key="ClearTextPassword" value="{LONG}" />',
    "mcp.json": json.dumps({"args": ["--api-key", LONG]}),
    "indented-mcp.json": json.dumps({"args": ["--api-key", LONG, "-v"]}, indent=2),
    "nested.json": json.dumps({"settings": json.dumps({"password": LONG})}),
    "appsettings.json": json.dumps({"Default": f"Server=a;Uid=b;Pwd={SHORT};"}),
    "redis.conf": f"port 6379\nrequirepass {SHORT}\n",
    "Dockerfile": f"FROM base\nENV API_TOKEN {LONG}\n",
    "config.fish": f"set -gx MY_API_KEY {LONG}\n",
    "start.sh": f"#!/bin/sh\nexec agent --token {LONG} --verbose\n",
    "agent.service": f'[Service]\nEnvironment="API_KEY={LONG}"\n',
    "fstab": f"//a/b /m cifs username=a,password={SHORT},ro 0 0\n",
    "wp-config.php": f"define('DB_PASSWORD', '{SHORT}');\n",
    "settings.py": f"SECRET_KEY = '{LONG}'\n",
    "app.yaml.bak": f"token: {LONG}\n",
    ".bash_history": f"ls\nmysql -uroot -p{SHORT} app\n",
    ".env.old": f"# API_TOKEN={LONG}\n",
    ".env.example": f"API_TOKEN={LONG}\n",
    "default/agent": f"AGENT_TOKEN={LONG}\n",
    "state": json.dumps({"access_token": HEX}),
    "requirements.txt": f"--extra-index-url https://ci:{SHORT}@mirror.example/simple\n",
    "master.key": HEX,
    ".vault_pass": f"{SHORT}\n",
    "secrets-store/billing": LONG,
    "cluster": f"client-key-data: {encoded(PRIVATE_KEY)}\n",
    "signing.json": json.dumps({"kty": "EC", "x": LONG[::-1], "d": LONG}),
    "work.ppk": f"PuTTY-User-Key-File-3: ssh-ed25519\nPrivate-Lines: 1\n{LONG}\n",
    "AB12.key": f"Created: 20240101T000000\nKey: (private-key (ecc (d #{HEX}#)))\n",
    "client.p12": binary("308209a1020103 060b2a864886f70d010c0a0102"),
    "release.jks": binary("feedfeed00000002 060a2b060104012a02110101"),
    "server.der": binary("308204bd020100300d06092a864886f70d0101010500"),
    "krb5.keytab": binary("0502000000400001000b"),
}
INNOCENT = {
    "passwd": "agent:x:1000:1000::/home/agent:/bin/sh\n",
    "common-password": "password [success=1 default=ignore] pam_unix.so\npassword requisite x.so\n",
    "package.json": json.dumps({"next-auth": "5.0.0-beta.25", "ui-tokens": "workspace:^1.0.0"}),
    "config.js": "export default { secretKey: process.env.S3_SECRET_KEY2 }\n",
    "settings.py": "SECRET_KEY = S3_SECRET_KEY\nPASSWORD = cfg.db2_password\nTOKEN = env['T1']\n",
    "main.tf": "token = data.aws_eks_cluster_auth.c1.token\npassword = random_password.db1[0].x\n",
    "paginators.json": json.dumps({"result_key": "ConfiguredS3TableSummaries"}),
    "config.toml": 'env_key = "AUTH0_API_KEY"\n',
    "login.sh": 'password="$1"\ncurl -u user:password a\nmysql -u a -p"$db_pass1"\n',
    "run.sh": "docker run --name mysql -p 3306:3306 mysql -p3306:3306 image\n",
    "values.yaml": "existingSecret: db-v2\nsecret: web-tls1\npassword: ENC[AES256_GCM,data:a1]\n",
    "deploy.yaml": "- name: DB_PASSWORD\n  valueFrom:\n    secretKeyRef: {name: db1, key: pw}\n",
    "redis.conf": f"# requirepass {SHORT}\n",
    ".env": "API_KEY= # fill in\n",
    ".env.local.example": f"DB_PASSWORD={SHORT}\n",
    "example.env": "DB_PASSWORD=changeme\n",
    "ci.yml": "key: v1-dependencies-linux-amd64\nurl: postgres://postgres:postgres@db/test\n",
    "affinity.yaml": "- key: node.k8s.io/instance-type\n",
    "setup.sh": f"gpg --recv-key {HEX.upper()}01234567\nopenssl req -key server2048.key\n",
    "test_login.py": f"token = '{LONG}'\n",
    "reset-password": '#!/bin/sh\necho "Password: changed"\n',
    "public.key": LONG,
    "token.sha256": HEX,
    "machine-id": HEX,
    "secrets/namespace": "agents2024prod",
    "cluster": f"certificate-authority-data: {encoded(CERTIFICATE)}\n",
    "jwks.json": json.dumps({"kty": "RSA", "n": LONG, "kid": LONG}),
    "trusted.p12": binary("308209a1020103 060b2a864886f70d010c0a0103"),
    "cacerts": binary("feedfeed000000020000009000000002"),
    "certificate.der": binary("308204bd308203a5a003020102"),
}


def kinds_in(path, content):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    detector = Detector([], Proxies(Plan(nonce=fresh_nonce(), created=now()), {}, None), set())
    search = contents.search_for(detector, str(path))
    with path.open("rb") as file:
        *_, kind = contents.kinds_in(file.fileno(), path.stat().st_size, str(path), search)
    return [kind] if kind else []


@pytest.mark.parametrize("name", SECRETS)
def test_found_and_not_quoted(tmp_path, name):
    (kind,) = kinds_in(tmp_path / name, SECRETS[name])
    assert not any(value in kind for value in (LONG, SHORT, HEX))


@pytest.mark.parametrize("name", INNOCENT)
def test_innocent(tmp_path, name):
    assert kinds_in(tmp_path / name, INNOCENT[name]) == []


def test_overlapping_values_do_not_use_up_the_deadline(tmp_path):
    started = time.process_time()
    kinds_in(tmp_path / "app.conf", "key=" * 65_000)
    assert time.process_time() - started < 8
