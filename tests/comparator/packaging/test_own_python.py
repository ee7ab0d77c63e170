"""Fetching and mounting, from a made-up channel. tests/runtimes/test_images.py runs a real one."""

import hashlib
import io
import json
import os
import sys
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from sandproof.cli import main
from sandproof.packaging import conda, own_python
from sandproof.packaging.interpreter import trimmed
from sandproof.packaging.lock import PYTHONS_LOCK_FILE, read_lock
from sandproof.packaging.targets import select
from sandproof_schema.support.errors import SandproofError
from sandproof_schema.support.own_python import PROGRAM, digest_of, is_own_python
from sandproof_schema.tables.own_pythons import DIGESTS

TARGET = own_python.target_for()
LIBRARY = f"lib/python{TARGET.python}"
FILES = {
    f"bin/python{TARGET.python}": Path("/usr/bin/true").read_bytes(),
    f"{LIBRARY}/os.py": b"source",
    f"{LIBRARY}/__pycache__/os.{sys.implementation.cache_tag}.pyc": b"bytecode",
    f"{LIBRARY}/tkinter/__init__.py": b"",
    "lib/libunused.so.1": b"",
}


def get():
    return own_python.own_python(TARGET, lambda _: None).files


@pytest.fixture
def package(tmp_path, monkeypatch):
    """It is the one that is pinned, and a mirror serves it."""
    file = tmp_path / "mirror/conda-forge/linux-64/python.tar.bz2"
    file.parent.mkdir(parents=True)
    with tarfile.open(file, "w:bz2") as tar:
        for name, data in FILES.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    pins = {"linux-64/python.tar.bz2": hashlib.sha256(file.read_bytes()).hexdigest()}
    (tmp_path / "lock").write_text(json.dumps({TARGET.abi: pins}))
    monkeypatch.setattr(own_python, "PYTHONS_LOCK_FILE", tmp_path / "lock")
    monkeypatch.setitem(DIGESTS, TARGET.abi, digest_of(trimmed(FILES).files.items()))
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "mirror")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("CONDA_CHANNEL_ALIAS", f"http://me:pw@127.0.0.1:{server.server_port}")
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        yield file
        server.shutdown()


def test_every_processor_and_version_is_pinned():
    abis = {target.abi for target in select(libcs=["glibc"])}
    assert read_lock(PYTHONS_LOCK_FILE).keys() == DIGESTS.keys() == abis


def test_it_is_trimmed_and_fetched_once(package):
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(lambda _: get(), range(2))
    package.unlink()
    assert first == second == get()
    assert first.keys() == {PROGRAM, f"{LIBRARY}/os.pyc"}


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-30], lambda data: data.replace(b"os.", b"so.")]
)
def test_a_damaged_cache_is_fetched_again(package, tmp_path, damage):
    files = get()
    (kept,) = (tmp_path / "cache/sandproof").iterdir()
    kept.write_bytes(damage(kept.read_bytes()))
    assert get() == files


@pytest.mark.parametrize(
    ("change", "reason"),
    [(lambda file: file.write_bytes(b"other"), "pinned SHA-256"), (Path.unlink, "answered 404")],
)
def test_a_wrong_package_is_refused(package, tmp_path, change, reason):
    change(package)
    with pytest.raises(SandproofError, match=reason) as caught:
        get()
    assert ":pw@" not in str(caught.value)
    assert list((tmp_path / "cache/sandproof").iterdir()) == []


def test_a_mirror_may_be_named_in_condarc(package, tmp_path, monkeypatch):
    (tmp_path / "condarc").write_text(f"channel_alias: {os.environ['CONDA_CHANNEL_ALIAS']}/\n")
    monkeypatch.delenv("CONDA_CHANNEL_ALIAS")
    monkeypatch.setenv("CONDARC", str(tmp_path / "condarc"))
    monkeypatch.setattr(conda, "_CHANNELS", "")
    assert PROGRAM in get()


def test_a_mount_is_open_to_all_and_may_be_built_again(package, tmp_path):
    umask = os.umask(0o077)
    try:
        assert [main(["build", "--mount", str(tmp_path / "a/b")]) for _ in range(2)] == [0, 0]
    finally:
        os.umask(umask)
    assert is_own_python(str(tmp_path / "a/b"))
    assert all(path.stat().st_mode & 0o004 for path in (tmp_path / "a").rglob("*"))


@pytest.mark.parametrize("was_built", [False, True])
def test_a_folder_with_anything_else_is_not_overwritten(package, tmp_path, was_built):
    build = partial(main, ["build", "--mount", str(tmp_path / "mount")])
    (tmp_path / "mount").mkdir()
    assert not was_built or build() == 0
    (tmp_path / "mount/notes").write_text("mine")
    assert build() == 2
    assert (tmp_path / "mount/notes").read_text() == "mine"
    assert not is_own_python(str(tmp_path / "mount"))


@pytest.mark.parametrize("more", [["--offline"], ["--arch", "x86_64", "aarch64"]])
def test_a_mount_takes_no_other_option(tmp_path, more):
    assert main(["build", "--mount", str(tmp_path / "mount"), *more]) == 2
