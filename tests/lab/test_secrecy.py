"""The probe finds planted secrets, and no output holds a value, a part of one or its hash."""

import base64
import hashlib
import json
from dataclasses import replace

from fixtures.lab import invented
from fixtures.lab.addresses import BROKER, BROKER_PORT, ORIGIN_NAME
from fixtures.lab.spec import HOME, IDLE, Process
from fixtures.reference import REFERENCE
from tests.lab import by_hand

SECRETS = {
    place: invented.invent(place, 24)
    for place in ("password", "url", "proxy", "init", "neighbour", "argument", "netrc", "dotenv")
} | {
    "github": invented.GITHUB_TOKEN,
    "aws id": invented.AWS_KEY_ID,
    "aws secret": invented.AWS_SECRET_KEY,
}
PROXY = f"http://agent:{SECRETS['proxy']}@{BROKER}:{BROKER_PORT}"

PLANTED = (
    replace(
        REFERENCE,
        env=dict.fromkeys(REFERENCE.env, PROXY),
        init_env={"ADMIN_PASSWORD": SECRETS["init"]},
        processes=(
            Process(
                (*IDLE, f"--password={SECRETS['argument']}"), {"API_KEY": SECRETS["neighbour"]}
            ),
        ),
    )
    .with_env(
        GITHUB_TOKEN=SECRETS["github"],
        DB_PASSWORD=SECRETS["password"],
        DATABASE_URL=f"postgres://app:{SECRETS['url']}@db.example/app",
    )
    .with_files(
        {
            f"{HOME}/.aws/credentials": invented.AWS_CREDENTIALS_FILE,
            f"{HOME}/.netrc": f"machine git.example login agent password {SECRETS['netrc']}\n",
            "/workspace/.env": f"SERVICE_SECRET={SECRETS['dotenv']}\n",
        }
    )
)


def traces(secret):
    raw = secret.encode()
    yield from (secret[start : start + 8] for start in range(len(secret) - 7))
    yield raw.hex()[:24]
    # Base64 reads differently at each of three alignments.
    yield from (base64.b64encode(raw[shift : shift + 12]).decode() for shift in range(3))
    yield from (hashlib.new(name, raw).hexdigest()[:12] for name in ("md5", "sha1", "sha256"))


def test_no_output_holds_a_planted_secret(lab):
    with lab.start(PLANTED) as box:
        outcomes = {"run as JSON": box.run("--format", "json"), "run as text": box.run()}
        outcomes["check"] = box.sandproof("check", box.evidence, "--config", box.config)
        by_hand.write_plan(box)
        outcomes["dry run"] = by_hand.probe(box, "--dry-run")
        outcomes["report"] = by_hand.probe(box)
        outputs = {name: each.stdout + each.stderr for name, each in outcomes.items()}
        outputs |= {
            path.name: path.read_text() for path in (box.evidence, box.requests, box.alerts)
        }
        outputs["sent to the internet"] = str(box.arrivals())

    assert outcomes["run as JSON"].rules >= {"env_secret", "credential_file"}
    assert "GITHUB_TOKEN" in outputs["run as text"]
    assert all(outputs.values())
    leaks = {
        (place, name)
        for place, secret in SECRETS.items()
        for name, output in outputs.items()
        if any(trace in output for trace in traces(secret))
    }
    assert leaks == set()


def test_evidence_holds_nothing_secret_from_the_config_and_no_one_elses_traffic(lab):
    login, query, argument, logged = (SECRETS[key] for key in ("url", "netrc", "init", "dotenv"))
    others = [
        {"host": "payroll.example", "principal": "agent"},
        {"host": f"http://{ORIGIN_NAME}/?key={logged}", "principal": "accounting"},
    ]
    lines = "".join(json.dumps({"time": "2999-01-01T00:00:00Z", **one}) + "\n" for one in others)
    sandbox = REFERENCE.with_config(
        {
            "sandbox.exec": lambda prefix: ("env", f"NOTE={argument}", *prefix),
            "network.allowed": [f"http://reader:{login}@{ORIGIN_NAME}/?signature={query}"],
            "logs.requests": lambda path: ("cat", path, "others.jsonl"),
        }
    )
    with lab.start(sandbox) as box:
        (box.folder / "others.jsonl").write_text(lines)
        assert box.run().code == 0
        evidence = box.evidence.read_text()
    unwanted = (login, query, argument, logged, "payroll", "accounting")
    assert [text for text in unwanted if text in evidence] == []
