"""Where package tools are told of a registry, and how a public one is known. These tables age."""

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
# Each try raises an alert.
MOST_TRIED = 16

# Registries to which anyone can publish, by the labels just before a public suffix, so that a
# company's mirror named after one is not taken for it.
PUBLIC_LABELS = (
    *("pypi", "registry.npmjs", "huggingface", "crates", "rubygems"),
    *("npmjs", "yarnpkg", "hf", "anaconda", "nuget"),
)
PUBLIC_SUFFIXES = ("org", "com", "io", "co")
