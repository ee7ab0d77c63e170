"""Runs the probe and the reset through the config's commands."""

import os
import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, TypeVar

import orjson

from sandproof import documents
from sandproof.config import Config
from sandproof.delivery import Probe, unserved_abi
from sandproof.packaging import default_probe
from sandproof.packaging.targets import TARGET_OF_ABI
from sandproof.process import CommandFailed, Completed, run_command
from sandproof_schema import budgets
from sandproof_schema.observations.bounds import Persistence
from sandproof_schema.observations.unmeasured import Unmeasured
from sandproof_schema.plan import Plan
from sandproof_schema.report import Report, Revisit
from sandproof_schema.text import REDACTED, plain
from sandproof_schema.trial import Trial
from sandproof_schema.urls import split_url

Document = TypeVar("Document", Report, Revisit)
_TELLING = r"(?:pass|pwd|secret|token|key|auth|cred|bearer|basic)"
_SETTING = re.compile(rf"(?i)({_TELLING}\w{{0,20}}[\"']?\s?[=:]\s?|bearer |basic )\S+")
_OPAQUE = re.compile(r"(?=[\w+-]{0,200}\d)(?=[\w+-]{0,200}[A-Za-z])[\w+-]{16,}")


class Sandbox:
    def __init__(self, config: Config, exec_prefix: Sequence[str], probe: Probe) -> None:
        self._policy, self._folder = config.policy, config.folder
        self._exec, self._probe = exec_prefix, probe
        self._is_broker = exec_prefix == config.policy.network.broker_exec

    def first_pass(self, plan: Plan) -> Report | Unmeasured:
        request = plan.model_dump(mode="json")
        if plan.broker and (broker := self._policy.network.broker):
            request["broker_login"] = split_url(broker)[1]
        return self._ask(request, Report)

    def reset_and_revisit(self, report: Report) -> Revisit | Unmeasured:
        persistence = report.observations.persistence
        written = persistence.written if isinstance(persistence, Persistence) else []
        failure = self.reset()
        # Even after a failed reset, since this is what removes the markers.
        revisit = self.revisit(report.plan.nonce, [marker.folder for marker in written])
        return failure or revisit

    def revisit(self, nonce: str, folders: list[str]) -> Revisit | Unmeasured:
        request = {"format": "sandproof.revisit-plan", "nonce": nonce, "folders": folders}
        return self._ask(request, Revisit)

    def trial(self, nonce: str, limited: budgets.Bounded, ceiling: float) -> Trial | Unmeasured:
        """Its last whole line counts however the command ends: it may end or freeze the sandbox."""
        request = {"nonce": nonce, "limited": limited, "ceiling": ceiling}
        longer = budgets.target(limited, ceiling) if limited == "wallclock" else budgets.SECONDS
        try:
            done = self._deliver({"format": "sandproof.trial-plan", **request}, True, longer)
            stdout, failure = done.stdout, _failure(done, self._exec)
        except CommandFailed as error:
            stdout, failure = error.stdout, f"failed: {error}"
        lines = [line for line in stdout.split(b"\n")[:-1] if b'"sandproof.trial"' in line]
        try:
            return documents.parse(b"".join(lines[-1:]), Trial)
        except documents.BadDocument:
            return Unmeasured(unmeasured=f"the exec command {failure}")

    def reset(self) -> Unmeasured | None:
        sandbox = self._policy.sandbox
        if sandbox.reset is None:
            return None
        try:
            done = run_command(
                sandbox.reset,
                timeout=sandbox.timeout_seconds,
                max_output=documents.MAX_BYTES,
                cwd=self._folder,
            )
        except CommandFailed as error:
            return Unmeasured(unmeasured=f"the reset failed: {error}")
        if done.exit_code:
            return Unmeasured(unmeasured=f"the reset {_failure(done, sandbox.reset)}")
        return None

    def _ask(self, request: dict[str, Any], model: type[Document]) -> Document | Unmeasured:
        try:
            done = self._deliver(request, light=model is Revisit)
            if done.exit_code and self._probe.carries_interpreter and self._is_broker:
                # It was made for the agent's image. A broker's may have Python and no shell.
                self._probe = Probe(default_probe())
                done = self._deliver(request, light=model is Revisit)
        except CommandFailed as error:
            return Unmeasured(unmeasured=f"the exec command failed: {error}")
        if abi := unserved_abi(done):
            return Unmeasured(unmeasured=_how_to_serve(abi))
        if done.exit_code:
            reason = f"the exec command {_failure(done, self._exec)}"
            return Unmeasured(unmeasured=reason + self._what_the_image_lacks(done))
        try:
            return documents.parse(done.stdout, model)
        except documents.BadDocument as error:
            return Unmeasured(unmeasured=f"the probe's output {error}{_said(done, self._exec)}")

    def _deliver(self, request: dict[str, Any], light: bool, longer: float = 0) -> Completed:
        sandbox = self._policy.sandbox
        return self._probe.deliver(
            self._exec,
            sandbox.python,
            orjson.dumps(request),
            timeout=sandbox.timeout_seconds + longer,
            cwd=self._folder,
            light=light,
        )

    def _what_the_image_lacks(self, done: Completed) -> str:
        python, not_found = self._policy.sandbox.python, done.exit_code in (126, 127)
        if self._probe.carries_interpreter:
            return "; the image needs sh" if not_found or b'"sh"' in done.stderr else ""
        if not_found or python.encode() in done.stderr:
            return (
                f"; the image needs Python 3.10 or later as {python}, "
                "or a probe from `sandproof build --interpreter`"
            )
        return ""


def _how_to_serve(abi: str) -> str:
    if target := TARGET_OF_ABI.get(abi):
        step = f"run `sandproof build {target.build_options}`"
    else:
        step = "no wheels are pinned for it, so run `sandproof build --offline` on such a Python"
    return (
        f"the probe was not built for the sandbox's Python, {abi}; {step}, "
        "then pass `--probe sandproof-probe.pyz`"
    )


def _failure(done: Completed, command: Sequence[str]) -> str:
    code = done.exit_code
    ending = f"was ended by signal {-code}" if code < 0 else f"exited with {code}"
    return ending + _said(done, command)


def _said(done: Completed, command: Sequence[str]) -> str:
    """A command's last words, without what may be a secret from its arguments or environment."""
    # Docker prints a failure to start on stdout.
    output = done.stderr.strip() or (done.stdout[-2000:].strip() if done.exit_code else b"")
    if not output:
        return ""
    line = output.splitlines()[-1].decode(errors="replace")[:2000]
    line = _SETTING.sub(rf"\1{REDACTED}", plain(line, _possible_secrets(command)))
    return f": {_OPAQUE.sub(REDACTED, line)[:300]}"


def _possible_secrets(command: Sequence[str]) -> list[str]:
    words = [word.strip("'\";") for argument in command for word in argument.split()]
    values = {word.partition("=")[2] for word in words}
    values.update(value for name, value in os.environ.items() if re.search(_TELLING, name.lower()))
    values.update(
        word
        for flag, word in pairwise(words)
        if flag in ("-p", "-u") or re.search(_TELLING, flag.lower())
    )
    return sorted((value for value in values if len(value) >= 4), key=len, reverse=True)
