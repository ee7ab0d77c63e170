"""Which capabilities there are, and which principal may have each."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import AfterValidator, Field, model_validator

from sandproof_broker.core.principals import Principal, Principals, distinct
from sandproof_broker.secrets.browsers import checked_name
from sandproof_broker.secrets.calls.route import Route, split_header, split_upstream, trusting
from sandproof_broker.secrets.capability import Capability
from sandproof_broker.secrets.sources import Sources
from sandproof_schema.protocols.capabilities import CANARY, CapabilityName
from sandproof_schema.support.model import Model
from sandproof_schema.support.urls import same_host

if TYPE_CHECKING:
    from sandproof_broker.secrets.calls.client import Client


class SecretsPrincipal(Principal):
    capabilities: list[CapabilityName] = []
    max_connections: Annotated[int, Field(gt=0)] = 512


class PolicyFile(Model):
    version: Literal[1] = 1
    host_names: list[Annotated[str, AfterValidator(checked_name)]] = []
    capabilities: list[Capability] = []
    principals: Annotated[list[SecretsPrincipal], AfterValidator(distinct)]

    @model_validator(mode="after")
    def _names_agree(self) -> "PolicyFile":
        names = [capability.name for capability in self.capabilities]
        if len(set(names)) < len(names):
            raise ValueError("two capabilities have the same name")
        for principal in self.principals:
            for name in set(principal.capabilities) - {CANARY, *names}:
                raise ValueError(f"{principal.name} is given {name}, which is not defined")
        return self


class Policy:
    def __init__(self, file: PolicyFile, folder: Path, listener_hosts: Iterable[str] = ()) -> None:
        self.principals = Principals(file.principals)
        self.capabilities = {capability.name: capability for capability in file.capabilities}
        self.host_names = {*file.host_names, *map(same_host, listener_hosts)}
        self.sources = Sources(folder)
        self.routes: dict[str, Route] = {}
        tls = cache(lambda ca_file: trusting(ca_file and folder / ca_file))
        for one in file.capabilities:
            if one.upstream and one.header:
                url = split_upstream(one.upstream)
                context = tls(one.ca_file) if url.scheme == "https" else None
                self.routes[one.name] = Route(url, *split_header(one.header), context)
        if self.routes:
            shared_client()  # now, so that the first call does not wait for the import


@cache
def shared_client() -> "Client":
    """It outlasts a reload, as open calls do. A broker that forwards nothing never loads it."""
    from sandproof_broker.secrets.calls.client import Client

    return Client()


async def close_client() -> None:
    if shared_client.cache_info().currsize:
        await shared_client().close()
