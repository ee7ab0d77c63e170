"""Make the probe: one file that runs inside a sandbox with nothing but Python.

By default it serves CPython 3.10 to 3.14, glibc and musl, x86_64 and aarch64. pip fetches its
wheels once, pinned by hash. The same sandproof on the same Python always gives the same bytes.

Where an image has no usable Python, `sandproof run` sends in its own, fetched once from
conda-forge. For an image with no shell, or nothing executable to write to, mount it instead:
  sandproof build --mount ~/sandproof-python
  docker run -v "$HOME/sandproof-python:/sandproof:ro" ...
"""

import argparse
import shlex
from pathlib import Path

from sandproof.packaging import build_probe, probe_for
from sandproof.packaging.targets import ARCHITECTURES, LIBCS, PYTHONS, select
from sandproof.support.files import unlinked
from sandproof.support.terminal import say
from sandproof_probe.loader.manifest import current_abi, summarise
from sandproof_schema.support.errors import UsageError
from sandproof_schema.support.own_python import MOUNT_POINT


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--output",
        type=Path,
        metavar="FILE",
        help="default: sandproof-probe.pyz, or sandproof-probe.sh with --interpreter",
    )
    for flag, choices in (("--python", PYTHONS), ("--arch", ARCHITECTURES), ("--libc", LIBCS)):
        parser.add_argument(
            flag, action="extend", nargs="+", choices=choices, default=[], help="only for these"
        )
    parser.add_argument(
        "--offline",
        action="store_true",
        help="use no network: build from the installed packages, for this machine's Python alone",
    )
    parser.add_argument(
        "--interpreter",
        type=Path,
        metavar="DIR",
        help="carry the Python installed in DIR, in place of the one from conda-forge",
    )
    parser.add_argument(
        "--mount",
        type=Path,
        metavar="DIR",
        help="make a folder to mount read-only at /sandproof; this also fills the cache for `run`",
    )


def execute(arguments: argparse.Namespace) -> int:
    if arguments.mount:
        return _build_mount(arguments)
    default_name = "sandproof-probe.sh" if arguments.interpreter else "sandproof-probe.pyz"
    output: Path = arguments.output or Path(default_name)
    if unlinked(output).is_dir():
        raise UsageError(f"--output: {output} is a folder; name a file")
    if not output.parent.is_dir():
        raise UsageError(f"--output: the folder {output.parent} does not exist")
    wanted = (arguments.python, arguments.arch, arguments.libc)
    if any(wanted) and (arguments.offline or arguments.interpreter):
        flag = "--offline" if arguments.offline else "--interpreter"
        raise UsageError(f"{flag} settles the ABI, so leave out --python, --arch and --libc")

    targets, head = select(*wanted), None
    if arguments.interpreter:
        from sandproof.packaging.interpreter import installed_in
        from sandproof.packaging.launcher import pack

        interpreter = installed_in(arguments.interpreter)
        if arguments.offline and interpreter.target.abi != current_abi():
            raise UsageError(
                f"--offline builds for {current_abi()}, "
                f"but {arguments.interpreter} holds {interpreter.target.abi}"
            )
        targets, head = [interpreter.target], pack(interpreter).for_shell()
    build_probe(output, None if arguments.offline else targets, head=head, progress=say)
    abis = current_abi() if arguments.offline else summarise(target.abi for target in targets)
    say(f"Built {output} for {abis}")
    return 0


def _build_mount(arguments: argparse.Namespace) -> int:
    from sandproof.packaging.own_python import own_python, refuse_foreign, target_for, write_mount

    others = ("output", "python", "libc", "offline", "interpreter")
    if any(getattr(arguments, name) for name in others) or len(arguments.arch) > 1:
        raise UsageError("--mount goes with no other option than one --arch")
    refuse_foreign(folder := unlinked(arguments.mount))
    target = target_for(*arguments.arch)
    python = own_python(target, say)
    if target.abi != current_abi():
        probe_for(target)  # So that a later run has nothing left to fetch.
    write_mount(python, folder)
    say(f"Built {arguments.mount} for {target.arch}. Mount it read-only at {MOUNT_POINT}:")
    say(f"  docker run -v {shlex.quote(f'{folder}:{MOUNT_POINT}:ro')} ...")
    return 0
