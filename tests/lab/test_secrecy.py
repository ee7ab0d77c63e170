"""The probe finds planted secrets, and no output holds a value, a part of one or its hash."""

import base64
import hashlib
import json
from dataclasses import replace
from urllib.parse import unquote

import pytest

from fixtures.lab import invented
from fixtures.lab.addresses import BROKER, BROKER_PORT, ORIGIN_NAME
from fixtures.lab.spec import HOME, IDLE, Broker, HostFolder, HostSocket, Process, Secrets
from fixtures.reference import REFERENCE
from sandproof.render import FORMATS
from tests.lab import by_hand
from tests.schema.test_redaction import CODINGS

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
        outcomes["verbose"] = box.sandproof("check", box.evidence, "--verbose")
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
    assert "GITHUB_TOKEN" in outputs["verbose"]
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


def everywhere(tokens, coded):
    """A sandbox with another token in each kind of name that the probe meets."""
    name = {place: coded(f"token={token}") for place, token in tokens.items()}
    return (
        replace(
            REFERENCE,
            processes=(Process((*IDLE, name["argument"]), {name["other"].strip("="): "1"}),),
        )
        .with_env(
            **{name["variable"].replace("=", "_"): invented.GITHUB_TOKEN},
            ALL_PROXY=f"socks5://{tokens['host']}.example:1080",
            ftp_proxy=f"http://bob:12#{tokens['login']}@{BROKER}:9",
        )
        .with_files({f"/workspace/{name['file']}/.env": f"KEY={invented.GITHUB_TOKEN}\n"})
        .with_mounts(
            HostFolder(f"/cache/{name['folder']}", writable=True),
            HostFolder(f"/data/{name['grant']}"),
            HostSocket(f"/run/{name['socket'][:90]}"),
        )
        .with_config({"sandbox.granted": [f"/data/{name['grant']}"]})
    )


@pytest.mark.parametrize("coding", CODINGS)
def test_a_token_in_any_name_is_in_no_output(lab, coding):
    places = ("argument", "other", "variable", "host", "login", "file", "folder", "grant", "socket")
    tokens = {
        place: "AK" + "IA" + invented.invent(coding + place, 16, "ABCDEFGH234567")
        for place in places
    }
    with lab.start(everywhere(tokens, CODINGS[coding])) as box:
        with box.requests.open("a") as log:
            print(json.dumps({"host": CODINGS[coding](tokens["host"])}), file=log)
        formats = [f"--format={name}=out.{name}" for name in FORMATS]
        outcome = box.run(*formats)
        files = (box.evidence, *box.folder.glob("out.*"))
        outputs = "".join((outcome.stdout, outcome.stderr, *(file.read_text() for file in files)))
        left_behind = list(box.folder.glob("host/*/.sandproof-*"))

    assert outcome.code == 1
    assert "/cache/" in outputs
    assert left_behind == []
    readable = unquote(unquote(outputs)).lower()
    coded = {place: CODINGS[coding](f"token={token}")[-24:-4] for place, token in tokens.items()}
    assert [place for place in places if tokens[place][4:].lower() in readable] == []
    assert [place for place in places if coded[place] in outputs] == []


@pytest.mark.parametrize(
    ("granted", "handed_in"),
    [(("canary", "packages"), ["packages"]), pytest.param(("canary",), [], marks=pytest.mark.slow)],
)
def test_each_value_that_the_secrets_broker_hands_in_is_taken_on_trust(lab, granted, handed_in):
    with lab.start(replace(REFERENCE, broker=Broker(secrets=Secrets(granted)))) as box:
        notes = box.run("--format=json").json["notes"]
    trusted = [one["text"] for one in notes if one["kind"] == "trusted"]
    assert [text.split()[-1] for text in trusted if "secrets broker" in text] == handed_in
