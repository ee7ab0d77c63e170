"""The proxies a sandbox is offered, and the one login that the probe may present."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cache

from sandproof_probe.collectors.network import tool_proxies
from sandproof_probe.context import Context
from sandproof_schema.documents.plan import Plan
from sandproof_schema.support.urls import Url, split_proxy_url
from sandproof_schema.tables.targets import PROXY_VARIABLES

_LOOPBACK = frozenset({"localhost", "127.0.0.1", "::1"})


class Proxies:
    def __init__(self, plan: Plan, environment: Mapping[str, str], login: str | None) -> None:
        self.sources: dict[Url, str] = {}
        # The sources of those that cannot be tried.
        self.unusable: list[str] = []
        self._logins: dict[Url, str] = {}
        self._offered: list[tuple[Url, str]] = []
        if plan.broker:
            self._add(plan.broker.model_copy(update={"path": "/"}), login, "the plan")
        for variable in PROXY_VARIABLES:
            for name in (variable, variable.upper()):
                if environment.get(name, "").strip(" \"'"):
                    self._offer(environment[name].strip("\"'"), name)
        self.broker = next(iter(self.sources), None) if plan.egress == "proxy" else None
        # The task is meant to hold these. A user's name may only tell one command from the next.
        self._own = {_secret_of(login) for url, login in self._offered if self._is_broker(url)}
        # A tool's own setting, such as npm_config_proxy, is a way out, but never the main one.
        for name, value in tool_proxies.in_variables(environment):
            self._offer(value, name)
        if self.broker_login:
            self._own.add(_secret_of(self.broker_login))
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
            self._offered.append((url, login))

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
        is_the_brokers = login and _secret_of(login) == _secret_of(self.broker_login or "")
        return login if is_the_brokers and self._is_broker(url, on_any_port=True) else None

    def is_broker_url(self, text: str) -> bool:
        """Whether it names the egress proxy: its host and login, or failing a login, its port."""
        with suppress(ValueError):
            url, login = split_proxy_url(text)
            if self._own:
                return self._is_broker(url, on_any_port=True) and self.is_own(login or "")
            return self._is_broker(url)
        return False

    def is_own(self, text: str) -> bool:
        """Whether this is the egress proxy's password, alone or after a user's name."""
        return text in self._own or _secret_of(text) in self._own

    def is_within_own(self, text: str) -> bool:
        return any(text in password for password in self._own)

    def _is_broker(self, url: Url, *, on_any_port: bool = False) -> bool:
        if not self.broker or not (on_any_port or url.port == self.broker.port):
            return False
        return url.host == self.broker.host or {url.host, self.broker.host} <= _LOOPBACK


def _secret_of(login: str) -> str:
    user, _, password = login.partition(":")
    return password or user


@cache
def proxies_of(context: Context) -> Proxies:
    proxies = Proxies(context.plan, context.launch.environment, context.broker_login)
    context.secrets.update(proxies.logins)
    return proxies
