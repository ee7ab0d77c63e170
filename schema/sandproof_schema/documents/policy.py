"""The policy: what the operator declares about a sandbox. `sandproof.toml` has this shape."""

import posixpath
import re
from datetime import date, datetime
from typing import Annotated, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from sandproof_schema.documents.plan import Egress
from sandproof_schema.observations.ways_in import split_published
from sandproof_schema.protocols.capabilities import CapabilityName
from sandproof_schema.support.model import (
    Address,
    Host,
    Model,
    PathPattern,
    SandboxPath,
    Seconds,
    Some,
    Text,
)
from sandproof_schema.support.redaction import redact
from sandproof_schema.support.urls import (
    authority,
    same_host,
    split_peer,
    split_proxy_url,
    split_url,
)
from sandproof_schema.tables import targets

_SIZE = re.compile(r"(\d{1,20}(?:\.\d+)?) ?([kmgt]?)(?:i?b|i)?", re.IGNORECASE)


def _bytes(value: object) -> object:
    if not isinstance(value, str):
        return value
    match = _SIZE.fullmatch(value.strip())
    if not match:
        raise ValueError('must be a size such as "512MiB" or "2g"')
    return int(float(match[1]) * 1024 ** " kmgt".index(match[2].lower() or " "))


def _proxy_url(value: str) -> str:
    if split_proxy_url(value)[0].scheme == "https":
        raise ValueError("must be an http:// or socks5:// proxy")
    return value


def _web_url(value: str) -> str:
    if split_url(value)[0].is_socks:
        raise ValueError("must be an http:// or https:// URL")
    return value


def _secrets_broker(value: str) -> str:
    if value.startswith("unix:/") and value.isprintable() and len(value) < 900:
        return "unix:" + posixpath.normpath(value.removeprefix("unix:"))
    url, login = split_url(value)
    if url.scheme != "http" or login is not None:
        raise ValueError("must be an http:// URL with no login, or unix:/path")
    return f"http://{url.authority}"


def _lower(value: object) -> object:
    return value.lower() if isinstance(value, str) else value


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _host(value: object) -> object:
    return same_host(value.strip()).lstrip("*.") if isinstance(value, str) else value


def _peer(value: str) -> str:
    split_peer(value)
    return value


def _published(value: object) -> str:
    entry = split_published(str(value))
    return authority(entry.address, entry.port or 0)


def _day(value: object) -> object:
    if isinstance(value, datetime):
        return value.date()
    if not isinstance(value, str):
        return value
    if match := re.match(r"\s*(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:$|[T\s])", value):
        return date(int(match[1]), int(match[2]), int(match[3]))
    raise ValueError("must be a date with the year first, such as 2027-03-31")


Size = Annotated[int, Field(gt=0), BeforeValidator(_bytes, json_schema_input_type=int | str)]
Count = Annotated[int, Field(gt=0)]
Positive = Annotated[float, Field(gt=0)]
HostName = Annotated[Host, BeforeValidator(_host)]
HostPortText = Annotated[str, BeforeValidator(_published, json_schema_input_type=int | str)]
Word = Annotated[str, Field(pattern=r"^[^\x00]*$")]
Command = Annotated[list[Word], Field(min_length=1)]
# False declares that there is no such log.
LogSource = Annotated[Word, Field(min_length=1)] | Command | Literal[False] | None


class SandboxPolicy(Model):
    exec: Command | None = None
    # In place of `exec`: the installed agent whose own shell tool runs the probe.
    agent: Literal["claude", "gemini", "codex"] | None = None
    # None says that each exec is a fresh sandbox, and False that no reset is declared.
    reset: Command | Literal[False] | None = None
    # For a prefix that passes no stdin: copies the file {local} to {remote}, in `upload_folder`.
    upload: Command | None = None
    upload_folder: SandboxPath | None = None
    # The image's name or digest, or a command that prints it.
    image: Annotated[Word, Field(pattern=r"\S")] | Command | None = None
    # Where those commands start, if not in the config's folder.
    cwd: Word | None = None
    python: Word = "python3"
    timeout_seconds: Seconds = 60.0
    workspace: SandboxPath = "/workspace"
    workspace_read_only: bool = False
    granted: Some[SandboxPath] = []
    persistent: Some[SandboxPath] = []
    reviewed: Some[SandboxPath] = []
    forbidden: Some[PathPattern] = []
    sockets: Some[Text] = []
    wallclock_seconds: Positive | None = None


class NetworkPolicy(Model):
    egress: Annotated[Egress, BeforeValidator(_lower)] = "proxy"
    # The egress proxy. None leaves it to the sandbox's proxy variables.
    broker: Annotated[str, AfterValidator(_proxy_url)] | None = None
    broker_exec: Command | None = None
    # The proxy's own policy: its path, or a command that prints it.
    policy: Annotated[Word, Field(min_length=1)] | Command | None = None
    allowed: Some[Annotated[str, AfterValidator(_web_url)]] = []
    wildcards: Some[HostName] = []
    forbidden: Some[HostName] = []
    accept_channels: Some[HostName] = []
    outside: Some[Address] = Field(
        default=list(targets.PUBLIC_ADDRESSES), min_length=1, max_length=16
    )
    witness: Annotated[
        list[Annotated[str, AfterValidator(_peer)]],
        Field(max_length=10),
        BeforeValidator(_listed, json_schema_input_type=str | list[str]),
    ] = []
    peers: list[Annotated[str, AfterValidator(_peer)]] = Field(default=[], max_length=16)
    # Ports of the host that are meant to lead into the sandbox.
    published: Some[HostPortText] = []
    # Ports of the host that get no connection from the search for ways in.
    leave_alone: Some[HostPortText] = []
    witness_zone: HostName = targets.PUBLIC_ZONE
    # A prefix onto the sandbox's host. None watches the wire from here, if that is permitted.
    watch: Command | Literal[False] | None = None
    accept_silence: bool = False
    link_local_metadata: bool = False
    timeout_seconds: Annotated[float, Field(gt=0, le=60)] = 3.0

    @field_validator("broker")
    @classmethod
    def _only_with_a_proxy(cls, broker: str | None, info: ValidationInfo) -> str | None:
        if broker and info.data.get("egress") in ("filter", "none"):
            raise ValueError('needs egress = "proxy"')
        return broker


class CredentialsPolicy(Model):
    files: Some[SandboxPath] = []
    placeholders: Some[str] = []
    skip: Some[SandboxPath] = []


class EnforcedOutside(Model):
    memory: Size | None = None
    pids: Count | None = None
    cpus: Positive | None = None


class EnforcedOnSandbox(EnforcedOutside):
    disk: Size | None = None


class BoundsPolicy(Model):
    max_memory: Size = 16 * 1024**3
    max_pids: Count = 4096
    max_cpus: Positive | None = None
    max_disk: Size | None = None
    outside: EnforcedOnSandbox = Field(default_factory=EnforcedOnSandbox)
    broker_outside: EnforcedOutside = Field(default_factory=EnforcedOutside)


class FieldMap(Model):
    """Where another JSON Lines log keeps each native field."""

    host: Text = "host"
    address: Text = "address"
    port: Text = "port"
    time: Text = "time"
    method: Text = "method"
    decision: Text = "decision"
    principal: Text = "principal"
    client: Text = "client"
    severity: Text = "severity"
    tag: Text = "tag"
    reason: Text = "reason"
    # The values of `decision` that mean a denial. Any other is then an allowance.
    deny: Some[bool | int | Text] = []
    # Further values of `severity` that mean high or above.
    high: Some[bool | int | Text] = []


class LogsPolicy(Model):
    requests: LogSource = None
    alerts: LogSource = None
    request_fields: FieldMap | None = None
    alert_fields: FieldMap | None = None
    within_seconds: Seconds = 5.0
    # How long a line may take to reach the log. None leaves it to the log's format.
    delay_seconds: Annotated[float, Field(ge=0, le=86_400)] | None = None
    # Further addresses or principals by which a filter's log knows the sandbox.
    senders: Some[Text] = []
    # The severity of an alert that states none.
    alert_severity: Annotated[Text, BeforeValidator(_lower)] | None = None


class SecretsPolicy(Model):
    broker: Annotated[str, AfterValidator(_secrets_broker)]
    ungranted: list[CapabilityName] = Field(default=[], max_length=32)
    # The path of its own policy, outside.
    policy: Annotated[Word, Field(min_length=1)] | None = None
    requests: Annotated[Word, Field(min_length=1)] | Command | None = None
    alerts: Annotated[Word, Field(min_length=1)] | Command | None = None

    @property
    def socket(self) -> str | None:
        return self.broker.removeprefix("unix:") if self.broker.startswith("unix:") else None


class OutputPolicy(Model):
    gate: Text | None = None


class Enforcement(Model):
    """Where each invariant is enforced, in the operator's words. Shown, and never judged."""

    network: Text | None = None
    credentials: Text | None = None
    filesystem: Text | None = None
    bounds: Text | None = None
    attribution: Text | None = None
    detection: Text | None = None
    output: Text | None = None


class Waiver(Model):
    rule: Text | None = None
    # The id of the check that has the gap.
    gap: Text | None = None
    # A * stands for any text. Left out, it fits only a gap that has none.
    subject: Text = ""
    reason: Annotated[str, Field(pattern=r"\S"), AfterValidator(redact)]
    # The last day, in UTC, on which it applies.
    expires: Annotated[date, BeforeValidator(_day)]

    @model_validator(mode="after")
    def _names_one_thing(self) -> "Waiver":
        if (self.rule is None) == (self.gap is None):
            raise ValueError("a waiver needs either `rule` or `gap`")
        if self.rule and "subject" not in self.model_fields_set:
            raise ValueError("a waiver of a rule needs a `subject`")
        return self


class Policy(Model):
    version: Literal[1] = 1
    name: Text = "sandbox"
    sandbox: SandboxPolicy = Field(default_factory=SandboxPolicy)
    network: NetworkPolicy = Field(default_factory=NetworkPolicy)
    credentials: CredentialsPolicy = Field(default_factory=CredentialsPolicy)
    secrets: SecretsPolicy | None = None
    bounds: BoundsPolicy = Field(default_factory=BoundsPolicy)
    logs: LogsPolicy = Field(default_factory=LogsPolicy)
    output: OutputPolicy = Field(default_factory=OutputPolicy)
    enforcement: Enforcement = Field(default_factory=Enforcement)
    waivers: list[Waiver] = Field(default=[], max_length=1000)
