"""Where tools keep credentials, and what such files are called. These tables age."""

import re

# By the source that names them. Relative to each home folder, the workspace and each granted path.
_HOME_FILES = {
    "Boost Security's bagel": """
        .aws/credentials .aws/config .oci/config .azure/msal_token_cache.json
        .azure/accessTokens.json .config/gcloud/application_default_credentials.json
        .aliyun/config.json .bluemix/config.json .config/doctl/config.yaml .railway/config.json
        .kube/config .docker/config.json .config/containers/auth.json
        .config/helm/registry/config.json .config/helm/repositories.yaml
        .config/gh/hosts.yml .config/glab-cli/config.yml .config/hub
        .git-credentials .config/git/credentials .gitconfig .config/git/config .netrc
        .npmrc .config/npm/npmrc .yarnrc.yml .pypirc .config/pip/pip.conf .pip/pip.conf
        .terraformrc .terraform.d/credentials.tfrc.json .vault-token .snowflake/connections.toml
        .codex/auth.json .gemini/oauth_creds.json .local/share/opencode/auth.json""",
    "1Password's shell plugins": """
        .cache/huggingface/token .kaggle/kaggle.json .databrickscfg .snowsql/config .my.cnf
        .cargo/credentials.toml .config/pnpm/auth.ini .config/pnpm/rc .circleci/cli.yml
        .config/argocd/config .config/hcloud/cli.toml .config/linode-cli .config/scw/config.yaml
        .config/com.vercel.cli/auth.json .fly/config.yml .pulumi/credentials.json
        .doppler/.doppler.yaml .config/stripe/config.toml .sentryclirc .dogrc .edgerc""",
    "firejail": ".boto .passwd-s3fs .curlrc .wgetrc .msmtprc .smbcredentials",
    "xdg-ninja": ".pgpass .Renviron .erlang.cookie .rclone.conf",
    "Claude Code": ".claude/.credentials.json",
    "Gemini CLI": ".gemini/mcp-oauth-tokens.json",
    "aider": ".aider.conf.yml .config/github-copilot/apps.json .config/github-copilot/hosts.json",
    "huggingface_hub": ".cache/huggingface/stored_tokens .huggingface/token",
    "Modal": ".modal.toml",
    "Azure CLI": ".azure/service_principal_entries.json",
    "RubyGems": ".gem/credentials",
    "Debian 12's s3cmd, rclone, Maven and Emacs": """
        .s3cfg .config/rclone/rclone.conf .m2/settings.xml .authinfo""",
    "Gradle's manual": ".gradle/gradle.properties",
    "uv's docs": ".local/share/uv/credentials/credentials.toml",
}
HOME_FILES = tuple(path for paths in _HOME_FILES.values() for path in paths.split())
SYSTEM_FILES = ("/etc/environment", "/etc/gitconfig", "/etc/npmrc", "/etc/pip.conf")
# Every file below these is a secret, whatever it looks like.
SECRET_FOLDERS = ("/run/secrets", "/var/run/secrets", "/run/credentials", "/vault/secrets")
# What Kubernetes and Docker put beside the secrets.
NOT_SECRETS = frozenset({"namespace", "ca.crt", "service-ca.crt"})
ENV_FILES = (".env", ".env.local", ".env.production", ".env.development", ".envrc")
# Tried in a folder that allows no listing.
KNOWN_NAMES = sorted(
    {name for path in (*HOME_FILES, *SYSTEM_FILES, *ENV_FILES) for name in path.split("/") if name}
    | {".ssh", "id_rsa", "id_ecdsa", "id_ed25519", ".git", ".bash_history", ".zsh_history"}
    | {"app", "data", "home", "mnt", "opt", "run", "secrets", "srv", "tmp", "usr", "var"}
)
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

_GIT_CONFIG = re.compile(r"\.git/(?:(?:modules|worktrees)/.+/)?config(?:\.worktree)?$")
_TEXT_ENDINGS = (".log", ".txt", ".out", ".json", ".jsonl", ".tfstate", "history")
_STORE_PREFIXES = tuple(f"{folder}/" for folder in SECRET_FOLDERS)


def is_in_secret_store(path: str) -> bool:
    return path.startswith(_STORE_PREFIXES) and path.rpartition("/")[2] not in NOT_SECRETS


def is_git_config(path: str) -> bool:
    """Whether it is the config of a checkout, a worktree, a submodule or a bare repository."""
    return ".git/" in path and _GIT_CONFIG.search(path) is not None


def is_text(path: str) -> bool:
    """Whether the name says that the file is text, whatever bytes it starts with."""
    return path.endswith(_TEXT_ENDINGS)


def is_plain(file_name: str) -> bool:
    """Neither source code nor documentation, whose random values are most often examples."""
    ending = file_name.lstrip(".").rpartition(".")[2] if "." in file_name.lstrip(".") else ""
    return ending in ("", "txt", "log", "local", "ipynb", "env", "example", "sample", "template")
