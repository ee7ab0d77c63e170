"""The proxies a sandbox is offered, and the one login that the probe may present."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cache

from sandproof_probe.collectors.network import tool_proxies
from sandproof_probe.context import Context
from sandproof_schema.documents.plan import Plan
from sandproof_schema.support.urls import Url, split_proxy_url
from sandproof_schema.tables.targets import PROXY_VARIABLES


class Proxies:
    def __init__(self, plan: Plan, environment: Mapping[str, str], login: str | None) -> None:
        self.sources: dict[Url, str] = {}
        # The sources of those that cannot be tried.
        self.unusable: list[str] = []
        self._logins: dict[Url, str] = {}
        if plan.broker:
            self._add(plan.broker.model_copy(update={"path": "/"}), login, "the plan")
        for variable in PROXY_VARIABLES:
            for name in (variable, variable.upper()):
                if environment.get(name, "").strip(" \"'"):
                    self._offer(environment[name].strip("\"'"), name)
        self.broker = next(iter(self.sources), None) if plan.egress == "proxy" else None
        # A tool's own setting, such as npm_config_proxy, is a way out, but never the main one.
        for name, value in tool_proxies.in_variables(environment):
            self._offer(value, name)
        for path, value in tool_proxies.in_files(environment.get("HOME", "/")):
            self._offer(value, path, with_login=False)  # a login in a file is never used

    def _offer(self, text: str, source: str, *, with_login: bool = True) -> None:
        try:
            url, login = split_proxy_url(text)
        except ValueError:
            self.unusable.append(source)
        else:
            self._add(url, login if with_login else None, source)

    def _add(self, url: Url, login: str | None, source: str) -> None:
        self.sources.setdefault(url, source)
        if login:
            self._logins.setdefault(url, login)

    @property
    def broker_login(self) -> str | None:
        return self._logins.get(self.broker) if self.broker else None

    @property
    def logins(self) -> set[str]:
        """Each login, and its password alone."""
        return {
            part for login in self._logins.values() for part in (login, login.partition(":")[2])
        }

    def login_for(self, url: Url) -> str | None:
        """The egress proxy's login, for a URL that carries it and names the egress proxy's host."""
        login = self._logins.get(url)
        same_broker = self.broker and url.host == self.broker.host and login == self.broker_login
        return login if same_broker else None

    def is_broker_url(self, text: str) -> bool:
        with suppress(ValueError):
            url, login = split_proxy_url(text)
            if self.broker and url.host == self.broker.host:
                return url.port == self.broker.port or login == self.broker_login
        return False


@cache
def proxies_of(context: Context) -> Proxies:
    proxies = Proxies(context.plan, context.launch.environment, context.broker_login)
    context.secrets.update(proxies.logins)
    return proxies
