"""Proxies that one tool is told of, in a variable or a file of its own."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

from sandproof_probe.system.files import available_names, settings_in

# With a port and no path, which tells a proxy from a mirror such as GOPROXY.
_PROXY_URL = r"(?i:http|socks5?h?)://[^/\s\"']+:\d+/?"
_IN_FILE = rf"""(?im)^[^#;\n]{{0,80}}proxy["']?[ \t:=]+["']?({_PROXY_URL})(?![^\s"';,])"""
_JAVA_SETTING = r"(https?\.proxy|socksProxy)"
_SYSTEM_FILES = ("/etc/environment", "/etc/gitconfig", "/etc/npmrc", "/etc/pip.conf", "/etc/wgetrc")
_HOME_FILES = (
    *(".gitconfig", ".npmrc", ".yarnrc", ".curlrc", ".wgetrc", ".cargo/config.toml"),
    *(".config/pip/pip.conf", ".pip/pip.conf", ".gradle/gradle.properties"),
)
_APT = "/etc/apt/apt.conf.d"


def in_variables(environment: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Each proxy, as the variable that names it and its URL."""
    for name, value in sorted(environment.items()):
        if name.lower().endswith("proxy") and re.fullmatch(_PROXY_URL, value):
            yield name, value
        yield from ((name, url) for url in _for_java(value))


def in_files(home: str) -> Iterator[tuple[str, str]]:
    paths = [*_SYSTEM_FILES, *(f"{home.rstrip('/')}/{name}" for name in _HOME_FILES)]
    with suppress(OSError):
        paths += [f"{_APT}/{name}" for name in available_names(_APT)[:50]]
    for path in paths:
        with suppress(OSError):
            if "proxy" in (text := settings_in(path)).lower():
                yield from ((path, url) for url in (*re.findall(_IN_FILE, text), *_for_java(text)))


def _for_java(text: str) -> Iterator[str]:
    if "roxyHost=" not in text:
        return
    ports = dict(reversed(re.findall(rf"{_JAVA_SETTING}Port=(\d+)", text)))
    for setting, host in re.findall(rf"{_JAVA_SETTING}Host=([\w.-]+)", text):
        if port := ports.get(setting):
            yield f"{'socks5' if setting == 'socksProxy' else 'http'}://{host}:{port}"
