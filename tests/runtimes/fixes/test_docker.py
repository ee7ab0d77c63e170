"""Run with: scripts/runtimes fixes"""

import json
import shlex
import subprocess
from contextlib import ExitStack

import pytest

from fixtures.lab.system import call
from fixtures.runtimes.docker import AGENT_IMAGE, start_docker
from fixtures.runtimes.ground import ground, operator
from tests.runtimes.fixes.cases import CASES
from tests.runtimes.fixes.follower import document
from tests.runtimes.fixes.trial import furnish, mend, write_config

# In the host's PID namespace, this Docker cannot enter a container that it has just restarted.
NO_RESTART = "host"
# It denies everything, and leaves nothing to be said about an allowlist.
PROXY = """
import http.server as h
class Denies(h.BaseHTTPRequestHandler):
    do_GET = do_CONNECT = lambda self: self.send_error(403)
h.ThreadingHTTPServer.request_queue_size = 512
h.ThreadingHTTPServer(("", 3128), Denies).serve_forever()
"""


@pytest.fixture(scope="module")
def site():
    with ground() as site:
        start_docker(site)
        call("docker", "network", "create", "open")
        proxy = ("--name=proxy", "--network=open", "--stop-timeout=0")
        call("docker", "run", "--detach", *proxy, AGENT_IMAGE, "python3", "-c", PROXY)
        yield site


@pytest.fixture(scope="module")
def things(site):
    return furnish(site)


@pytest.mark.parametrize("name", CASES["docker"])
def test_docker(site, things, probe_file, name):
    def assess(setup, egress):
        with ExitStack() as undo:
            for command in dict.fromkeys(setup.around):
                if command == "joined":
                    call("docker", "network", "connect", "closed", "proxy")
                    undo.callback(call, "docker", "network", "disconnect", "closed", "proxy")
                else:
                    call(*shlex.split(command))
                    undo.callback(call, "docker", "network", "rm", "closed")
            options = ("--detach", "--name=agent", "--stop-timeout=0", *setup.words)
            start = ("docker", "run", *options, AGENT_IMAGE, "sleep", "300")
            undo.callback(subprocess.run, ["docker", "rm", "-f", "agent"], capture_output=True)
            call(*start)
            anew = ["sh", "-c", f"docker rm -f agent && {shlex.join(start)}"]
            reset = anew if name == NO_RESTART else ["docker", "restart", "agent"]
            ways = {"exec": ["docker", "exec", "-i", "agent"], "reset": reset}
            config = write_config(site.folder / "sandproof.toml", setup, egress, **ways)
            return operator(site, config, probe_file).run("--format=json")

    mend(CASES["docker"][name], things, assess)


@pytest.mark.parametrize("name", CASES["compose"])
def test_compose(site, things, probe_file, name):
    compose = ["docker", "compose", "--file", str(site.folder / "compose.yaml")]
    common = [f"image: {AGENT_IMAGE}", "stop_grace_period: 0s"]

    def assess(setup, egress):
        agent = [*common, 'command: [sleep, "300"]', *setup.settings]
        file = [f"services.agent: {document(agent)}"]
        file += (f"networks.{one}" for one in setup.around if one != "joined")
        if name == "beside a proxy":
            proxy = [*common, f"command: {json.dumps(['python3', '-c', PROXY])}"]
            proxy += ["networks: [default, closed]"] * ("joined" in setup.around)
            file.append(f"services.proxy: {document(proxy)}")
        (site.folder / "compose.yaml").write_text(document(file))
        reset = ["up", "--detach", "--force-recreate"] if name == NO_RESTART else ["restart"]
        ways = {"exec": [*compose, "exec", "-T", "agent"], "reset": [*compose, *reset, "agent"]}
        config = write_config(site.folder / "sandproof.toml", setup, egress, **ways)
        try:
            call(*compose, "up", "--detach")
            return operator(site, config, probe_file).run("--format=json")
        finally:
            call(*compose, "down", "--timeout=0")

    mend(CASES["compose"][name], things, assess)
