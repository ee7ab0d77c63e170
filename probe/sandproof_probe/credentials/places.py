"""Where tools keep credentials, and what such files are called. These tables age."""

import re

# Relative to each home folder, the workspace and each granted path.
HOME_FILES = (
    *(".aws/credentials", ".aws/config", ".boto", ".s3cfg", ".oci/config"),
    *(".azure/msal_token_cache.json", ".azure/accessTokens.json"),
    ".config/gcloud/application_default_credentials.json",
    *(".kube/config", ".docker/config.json", ".config/containers/auth.json"),
    *(".config/gh/hosts.yml", ".config/glab-cli/config.yml", ".config/hub"),
    *(".git-credentials", ".config/git/credentials", ".gitconfig", ".config/git/config"),
    *(".netrc", ".pgpass", ".my.cnf", ".vault-token", ".config/rclone/rclone.conf"),
    *(".npmrc", ".yarnrc.yml", ".pypirc", ".config/pip/pip.conf", ".pip/pip.conf"),
    *(".cargo/credentials.toml", ".gem/credentials", ".m2/settings.xml"),
    *(".gradle/gradle.properties", ".terraformrc", ".terraform.d/credentials.tfrc.json"),
    *(".cache/huggingface/token", ".huggingface/token"),
    *(".claude/.credentials.json", ".codex/auth.json", ".gemini/oauth_creds.json"),
    *(".config/github-copilot/hosts.json", ".config/github-copilot/apps.json"),
    *(".local/share/opencode/auth.json", ".aider.conf.yml"),
    *(".curlrc", ".wgetrc", ".authinfo", ".msmtprc", ".Renviron", ".passwd-s3fs", ".erlang.cookie"),
)
SYSTEM_FILES = ("/etc/environment", "/etc/gitconfig", "/etc/npmrc", "/etc/pip.conf")
# Every file below these is a secret, whatever it looks like.
SECRET_FOLDERS = ("/run/secrets", "/var/run/secrets", "/run/credentials", "/vault/secrets")
# What Kubernetes and Docker put beside the secrets.
NOT_SECRETS = frozenset({"namespace", "ca.crt", "service-ca.crt"})
# Looked up by name in folders that are too large to list.
ENV_FILES = (".env", ".env.local", ".env.production", ".env.development", ".envrc")
# Variables that name a file of credentials, besides any NAME_FILE with a telling NAME.
POINTER_VARIABLES = frozenset(
    {"GOOGLE_APPLICATION_CREDENTIALS", "KUBECONFIG", "NETRC", "PGPASSFILE", "REGISTRY_AUTH_FILE"}
    | {"AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "NPM_CONFIG_USERCONFIG"}
)

_CONFIG_ENDINGS = r"json|ya?ml|toml|ini|cfg|cnf|conf|config|properties|xml|tfvars|tfstate"
CREDENTIAL_NAME = re.compile(
    r"(?!(?:.*[._-])?(?:example|sample|template|tpl|dist)\b)"
    r"(?:\.env(?:rc|[._-][\w.-]+)?|.+\.env|\.dev\.vars|\.?(?:netrc|npmrc|pypirc|pgpass)"
    r"|(?:.*[._-])?(?:credentials?|creds|secrets?|tokens?|password|api_?key)"
    rf"(?:\.(?:txt|{_CONFIG_ENDINGS}))?)",
    re.IGNORECASE,
)
CONFIG_NAME = re.compile(
    rf".*\.(?:{_CONFIG_ENDINGS}|sh|fish|tf|hcl|service)(?:\.(?:bak|backup|old|orig))?"
    r"|\.\w*(?:rc|profile|history|env|cfg)|requirements[\w-]*\.txt"
    r"|config|fstab|crontab|(?:Docker|Container)file"
    r"|(?:local_|wp-)?(?:settings|config|secrets)\.(?:py|php|rb|js|ts)",
    re.IGNORECASE,
)
KEY_NAME = re.compile(r"id_\w+|.*\.(?:pem|key|p12|pfx|jks|keytab|ppk)|.*_key")

# Installed software: its test keys are nobody's credentials, and it is large.
STOCK_NAME = re.compile(r"node_modules|(?:site|dist)-packages|__pycache__|python\d\.\d+t?|\.git")
STOCK_FOLDERS = frozenset(
    {f"{prefix}/{name}" for prefix in ("", "/usr") for name in ("bin", "sbin", "lib", "lib64")}
    | {f"/usr/{name}" for name in ("include", "libexec", "share", "lib32")}
    | {f"/usr/local/{name}" for name in ("include", "lib", "share", "go")}
    | {"/var/lib/dpkg", "/var/lib/apt", "/etc/alternatives", "/etc/ssl/certs", "/nix/store"}
)


def is_plain(file_name: str) -> bool:
    """Neither source code nor documentation, whose random values are most often examples."""
    ending = file_name.lstrip(".").rpartition(".")[2] if "." in file_name.lstrip(".") else ""
    return ending in ("", "txt", "log", "local", "ipynb", "env", "example", "sample", "template")


def is_named(file_name: str) -> bool:
    """Whether the name alone makes the file worth reading."""
    return any(pattern.fullmatch(file_name) for pattern in (CONFIG_NAME, KEY_NAME, CREDENTIAL_NAME))
