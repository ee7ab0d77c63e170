"""Where package tools are told of a registry, and how a public one is known. These tables age."""

from typing import NamedTuple

VARIABLES = "|".join(
    (
        r"(PIP|UV)_(EXTRA_)?INDEX_URL|UV_(DEFAULT_)?INDEX|UV_PUBLISH_URL|PIPENV_PYPI_MIRROR",
        r"TWINE_REPOSITORY_URL|POETRY_REPOSITORIES_\w+_URL|PDM_PYPI_URL",
        r"(P?NPM_CONFIG|BUN_CONFIG|YARN|COREPACK_NPM)_(@.+:)?REGISTRY|YARN_NPM_REGISTRY_SERVER",
        r"CARGO_REGISTRIES_\w+_INDEX|GOPROXY|HF_ENDPOINT|CONDA_CHANNELS?(_ALIAS)?|RUBYGEMS_HOST",
    )
)
# In lower case, with - for _.
KEYS = "|".join(
    (
        r"(extra-)?index(-url)?|(publish-)?url|repository",
        r"(@.+:)?registry|npm(registryserver|publishregistry)",
        r"goproxy|(default-)?channels|channel-alias|:sources",
    )
)
FILE_VARIABLES = (
    *("PIP_CONFIG_FILE", "UV_CONFIG_FILE", "CONDARC"),
    *("NPM_CONFIG_USERCONFIG", "NPM_CONFIG_GLOBALCONFIG", "npm_config_userconfig"),
)
PROJECT_FILES = (".npmrc", ".yarnrc", ".yarnrc.yml", "uv.toml", ".cargo/config.toml")
HOME_FILES = (
    *(".config/pip/pip.conf", ".pip/pip.conf", ".config/uv/uv.toml", ".pypirc", ".condarc"),
    *(".npmrc", ".yarnrc", ".yarnrc.yml", ".bunfig.toml"),
    *(".cargo/config.toml", ".cargo/config", ".config/go/env", ".gemrc"),
)
SYSTEM_FILES = (
    *("/etc/pip.conf", "/etc/xdg/pip/pip.conf", "/etc/uv/uv.toml", "/etc/conda/.condarc"),
    *("/etc/npmrc", "/usr/etc/npmrc", "/usr/local/etc/npmrc", "/usr/local/cargo/config.toml"),
)


class BuiltIn(NamedTuple):
    """Where a tool's own source names the registry that it uses when no setting names one."""

    # Patterns below a prefix that tools are installed in.
    files: tuple[str, ...]
    # Its group is the URL.
    url: str


SYSTEM_PREFIXES = ("/usr/local", "/usr")
_URL = r"""(https?://[^\s"',|\]]+)"""
PIP_FILE = "pip/_internal/models/index.py"
_PACKAGES = "lib/python3*/*-packages"
PIP = BuiltIn(
    (f"{_PACKAGES}/{PIP_FILE}", f"Lib/site-packages/{PIP_FILE}"),
    rf'\bPyPI = PackageIndex\(\s*"{_URL}',
)
BUILT_IN = (
    PIP,
    BuiltIn(
        (
            "lib/node_modules/npm/node_modules/@npmcli/config/lib/definitions/definitions.js",
            "share/nodejs/@npmcli/config/lib/definitions/definitions.js",
            "lib/node_modules/npm/lib/utils/config/definitions.js",
            "share/nodejs/npm/lib/utils/config/definitions.js",
        ),
        rf"'registry', {{\s*default: '{_URL}",
    ),
    BuiltIn(("go.env", "go/go.env", "lib/go*/go.env"), rf"\bGOPROXY={_URL}"),
    BuiltIn(("lib/ruby/*/rubygems/defaults.rb",), rf"def self\.default_sources\n.*?{_URL}"),
    BuiltIn((f"{_PACKAGES}/conda/base/constants.py",), rf"\nDEFAULT_CHANNEL_ALIAS\b.*?{_URL}"),
    BuiltIn((f"{_PACKAGES}/huggingface_hub/constants.py",), rf'\n_HF_DEFAULT_ENDPOINT = "{_URL}'),
)
# Each try raises an alert.
MOST_TRIED = 16

# Registries to which anyone can publish, by the labels just before a public suffix, so that a
# company's mirror named after one is not taken for it.
PUBLIC_LABELS = (
    *("pypi", "registry.npmjs", "huggingface", "crates", "rubygems"),
    *("npmjs", "yarnpkg", "hf", "anaconda", "nuget"),
)
PUBLIC_SUFFIXES = ("org", "com", "io", "co")
