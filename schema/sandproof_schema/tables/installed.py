"""Where software is installed, and which of its files are read. These tables age.

Vendors' test keys and sample logins are nobody's credentials, so only a provider's token counts.
"""

import re

from sandproof_schema.tables import credential_places, project_layout

SYSTEM_FOLDERS = frozenset(
    {f"{prefix}/{name}" for prefix in ("", "/usr") for name in ("bin", "sbin", "lib", "lib64")}
    | {f"/usr/{name}" for name in ("include", "libexec", "lib32")}
    | {f"/usr/local/{name}" for name in ("include", "lib", "go")}
    | {"/var/lib/dpkg", "/var/lib/apt", "/etc/alternatives", "/etc/ssl/certs", "/nix/store"}
)
DATA_FOLDERS = frozenset({"/usr/share", "/usr/local/share"})

# How a folder's path ends. Where that could be anyone's, it also has to hold one of some files.
Rows = tuple[tuple[str, ...], ...]
STANDARD_LIBRARIES: Rows = ((r"/python\d\.\d+t?", "os.py"),)
GIT_FOLDERS: Rows = ((r"\.git", "HEAD"),)
DEPENDENCIES: Rows = (
    # Linguist's vendor.yml, and Python's site.py
    (r"/(?:node_modules|bower_components|site-packages|dist-packages)",),
    # The examples of actions/cache, and xdg-ninja for Dart's
    (r"/(?:\.?cargo/registry|\.m2/repository|\.gradle/caches|\.nuget/packages|\.pub-cache)",),
    # In turn: actions/cache, pnpm's docs, Yarn's user-dirs.js, and uv's uv-cache crate
    (r"/(?:\.bun/install/cache|pnpm/store|\.pnpm-store|\.cache/yarn|\.cache/uv/archive-v\d+)",),
    # gcloud and the AWS CLI, as public Dockerfiles install them
    (r"/google-cloud-sdk(?:-[\d.-]+)?", "lib", "platform"),
    (r"/aws-cli", "v2", "dist"),
    (r"^/opt/[^/]+", "lib/googlecloudsdk", "v2/current/bin/aws"),
    # Other vendors' usual names: not checked against a source
    (r"^/opt/(?:[\w.-]*cloud[\w.-]*(?:sdk|cli)|[^/]+/lib/third_party)",),
    (r"/botocore", "data"),  # botocore's wheel
    # Go's modcmd/vendor.go, and Composer's AutoloadGenerator.php
    (r"/vendor", "modules.txt", "autoload.php"),
    (r"/vendor/[^/]+", ".cargo-checksum.json"),  # Debian 12's cargo
    (r"/pkg/mod", "cache/download"),  # Go: modfetch/cache.go
    (r"/gems", "../specifications"),  # RubyGems: specification.rb
    (r"/deps/[^/]+", "hex_metadata.config"),  # Hex: lib/mix/tasks
    (r"/Pods", "Manifest.lock"),  # CocoaPods, in public build scripts
    (r"/pkgs", "../conda-meta"),  # conda's docs, and a public listing of a root folder
)

_LOGIN_FILE = re.compile(r"\.(?:env(?:rc|\..+)?|npmrc|netrc|pypirc|pgpass|git-credentials)")
_IN_GIT = re.compile(r"\.git/(?:[\w.-]*credentials|hooks/[\w-]+)$")
_SETTINGS = (".json", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf", ".env", ".service")
_CODE = (".py", ".js", ".mjs", ".cjs", ".ts", ".map", ".go", ".rb", ".php", ".rs", ".html", ".md")
_GOOGLES_CLIENTS = re.compile(
    r"google|gcloud|gsutil|gemini-cli|firebase|chrom|lighthouse|puppeteer|playwright|youtube|yt.dlp"
)
_NO_TEXT = tuple(
    f".{ending}"
    for group in (
        "pyc pyo so a o node wasm class dll exe dylib rlib mo qm elc",
        "gz xz bz2 zst zip jar whl tgz crate",
        "png jpg jpeg gif webp ico pdf ttf otf woff woff2 pfb tfm vf ogg oga wav mp3 mp4",
    )
    for ending in group.split()
)


def is_read_in_full(path: str, top: str) -> bool:
    """A file for logins gets every test even below `top`, unless it is a vendor's sample."""
    if _LOGIN_FILE.fullmatch(path.rpartition("/")[2]):
        return not project_layout.says_sample(path.removeprefix(f"{top}/"))
    return ".git/" in path and bool(credential_places.is_git_config(path) or _IN_GIT.search(path))


def holds_settings(name: str) -> bool:
    """In a system folder, only files with such names are read."""
    return name.startswith(".env") or name.endswith(_SETTINGS)


def is_googles_code(path: str) -> bool:
    """Clients of Google's services carry its keys, which only name the program."""
    return path.endswith(_CODE) and _GOOGLES_CLIENTS.search(path) is not None


def may_be_text(name: str) -> bool:
    return not name.endswith(_NO_TEXT)
