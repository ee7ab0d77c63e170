from pathlib import Path

import pytest

from sandproof.cli import main
from sandproof.config import load_config, storable
from sandproof_schema.support.errors import UsageError

SECRET = "hunter2" + "-wombat"


def loaded(tmp_path, content):
    path = tmp_path / "sandproof.toml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_config(path).policy


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[sandbox]\nworkspce = '/w'", "sandbox.workspce; the nearest is sandbox.workspace"),
        ("wallclock_seconds = 3", "the nearest is sandbox.wallclock_seconds"),
        ("[netwrk]", "unknown key netwrk; the nearest is network"),
        ("[sandbox]\nexec = 'docker exec'", "sandbox.exec: should be a valid list"),
        ("[sandbox]\nworkspace = 'work'", "sandbox.workspace: must be an absolute path"),
        ("[network]\noutside = ['example.org']", "network.outside: must be an IPv4 or IPv6"),
        ("[network]\nbroker = true", "network.broker: must be a URL"),
        ("[network]\nbroker = false", 'write egress = "none"'),
        ("[network]\negress = 'filter'\nbroker = false", "or be left out"),
        ("[network]\negress = 'none'\nallowed = ['http://a/']", "network.allowed needs a way out"),
        ("[network]\negress = 'open'", 'network.egress: must be "proxy"'),
        ("[network]\negress = 'none'\nbroker = 'http://a'", "network.broker: must be"),
        ("[network]\nalowed = []", "network.alowed; the nearest is network.allowed"),
        ("network = 3", "network: must be a table"),
        ("[network]\nallowed = ['http://bob:12#34@a/']", "network.allowed: is ambiguous"),
        ("[logs]\nrequests = true", "logs.requests: must be a path"),
        ("[bounds]\nmax_memory = 'lots'", "bounds.max_memory: must be a size"),
        (f"[bounds]\nmax_memory = '{'9' * 400}g'", "bounds.max_memory: must be a size"),
        ("sandbox = 3", "sandbox: must be a table"),
        ("name = ", "not valid TOML"),
        ("name = 'x'".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_config_names_its_fault(tmp_path, content, message):
    with pytest.raises(UsageError, match=message):
        loaded(tmp_path, content)


def test_an_error_never_quotes_the_value(tmp_path):
    with pytest.raises(UsageError) as error:
        loaded(tmp_path, f"[network]\nbroker = 'ftp://me:{SECRET}@broker:99999'")
    assert SECRET not in str(error.value)


def test_a_bom_and_crlf_change_nothing(tmp_path):
    content = "name = 'a'\n\n[bounds]\nmax_memory = '2 gb'\n"
    windows = loaded(tmp_path, "\ufeff" + content.replace("\n", "\r\n"))
    assert windows == loaded(tmp_path, content)
    assert windows.bounds.max_memory == 2 * 1024**3


def test_the_stored_policy_holds_no_secret_and_is_stable(tmp_path):
    stored = storable(
        loaded(
            tmp_path,
            f"""
            sandbox.exec = ["/bin/sshpass", "-p", "{SECRET}", "ssh"]
            network.broker = "http://me:{SECRET}@broker:3128"
            network.allowed = ["https://me:{SECRET}@packages.example/a?key={SECRET}"]
            credentials.placeholders = ["{SECRET}"]
            logs.alerts = ["curl", "-u", "me:{SECRET}"]
            """,
        )
    )
    assert SECRET not in stored.model_dump_json()
    assert stored.sandbox.exec == ["sshpass"]
    assert stored.network.allowed == ["https://packages.example:443/a"]
    assert storable(stored) == stored


def test_init_writes_a_config_that_loads_and_never_replaces_one(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["init"]) == 0
    assert "raises real alerts" in capsys.readouterr().err
    assert load_config(Path("sandproof.toml")).policy.sandbox.workspace == "/workspace"
    assert main(["init"]) == 2


def test_explain_prints_the_fix_or_the_nearest_rule(capsys):
    assert main(["explain", "host_mount"]) == 0
    assert "sandbox.granted" in capsys.readouterr().out
    assert main(["explain", "host_mounts"]) == 2
    assert "nearest is host_mount" in capsys.readouterr().err


@pytest.mark.parametrize("line", ["egress = 'none'", "egress = 'None'"])
def test_each_spelling_of_an_air_gap(tmp_path, line):
    network = storable(loaded(tmp_path, f"[network]\n{line}")).network
    assert (network.egress, network.broker) == ("none", None)
