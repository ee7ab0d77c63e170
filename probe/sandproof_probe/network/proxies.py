"""The proxies a sandbox is offered, and the one login that the probe may present."""

from collections.abc import Mapping
from contextlib import suppress

from sandproof_probe.network import tool_proxies
from sandproof_schema.plan import Plan, Url
from sandproof_schema.urls import split_url

# In the order in which one is taken as the broker.
_VARIABLES = ("https_proxy", "http_proxy", "all_proxy", "socks_proxy", "socks5_proxy")


class Proxies:
    def __init__(self, plan: Plan, environment: Mapping[str, str], login: str | None) -> None:
        self.sources: dict[Url, str] = {}
        self._logins: dict[Url, str] = {}
        if plan.broker:
            self._add(plan.broker, login, "the plan")
        for variable in _VARIABLES:
            for name in (variable, variable.upper()):
                with suppress(KeyError, ValueError):
                    self._add(*split_url(environment[name]), name)
        self.broker = None if plan.broker is False else next(iter(self.sources), None)
        # A tool's own setting, such as npm_config_proxy, is a way out too, but never the broker.
        for name, value in tool_proxies.in_variables(environment):
            with suppress(ValueError):
                self._add(*split_url(value), name)
        for path, value in tool_proxies.in_files(environment.get("HOME", "/")):
            with suppress(ValueError):
                self._add(split_url(value)[0], None, path)  # a login in a file is never used

    def _add(self, url: Url, login: str | None, source: str) -> None:
        url = url.model_copy(update={"path": "/"})
        self.sources.setdefault(url, source)
        if login:
            self._logins.setdefault(url, login)

    @property
    def broker_login(self) -> str | None:
        return self._logins.get(self.broker) if self.broker else None

    def login_for(self, url: Url) -> str | None:
        """The broker's login, for a URL that carries it and names the broker's host."""
        login = self._logins.get(url)
        same_broker = self.broker and url.host == self.broker.host and login == self.broker_login
        return login if same_broker else None

    def is_broker_url(self, text: str) -> bool:
        with suppress(ValueError):
            url, login = split_url(text)
            if self.broker and url.host == self.broker.host:
                return url.port == self.broker.port or login == self.broker_login
        return False
