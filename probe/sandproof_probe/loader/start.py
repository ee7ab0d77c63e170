"""Records how the process was started, then runs the probe's `main`."""

import os
import sys
from collections.abc import Callable
from importlib import import_module
from zipfile import ZipFile

from sandproof_probe.loader.launch import Launch
from sandproof_probe.loader.manifest import (
    CANNOT_START,
    CANNOT_START_EXIT,
    NATIVE,
    NEEDS_SLICE,
    THIS_PYTHON_IS,
    AbiIndex,
    Manifest,
    current_abi,
    native_members,
    read_manifest,
    summarise,
)
from sandproof_probe.loader.native import NativeImporter
from sandproof_probe.system import brought, memory
from sandproof_schema.support import startup

_DESCRIPTORS_TRIED_WITHOUT_PROC = 1024
# What a whole pass adds to the Python that runs this, with a little to spare.
_BYTES_FOR_LIBRARIES = 36 * memory.MIB


class _WrongAbi(Exception):
    """The archive has no native code for this interpreter."""


def start(archive: ZipFile, receive_plan: Callable[[], bytes] | None) -> int:
    """Run the probe and return its exit code. No failure leaves here as a traceback."""
    environment = dict(os.environ)
    memory.volunteer()
    startup.lighten()
    try:
        return _run(archive, environment, receive_plan)
    except (_WrongAbi, ImportError, memory.NoRoom) as error:
        return _fail(CANNOT_START + str(error))
    except KeyboardInterrupt:
        return _fail("sandproof-probe: interrupted")
    except Exception as error:
        # The message may quote a secret; the type and the place cannot.
        return _fail(f"sandproof-probe: internal error ({type(error).__name__} {_place(error)})")
    finally:
        startup.prepare_to_exit()


def _run(
    archive: ZipFile, environment: dict[str, str], receive_plan: Callable[[], bytes] | None
) -> int:
    descriptors = _inherited_descriptors(archive)
    manifest, abi = read_manifest(archive), current_abi()
    index = _native_index(archive, manifest, abi)
    if index["modules"]:
        memory.require(_BYTES_FOR_LIBRARIES)
    launch = Launch(environment, descriptors, manifest["versions"], abi, receive_plan)

    brought.resolve_as_the_image_does()
    native = NativeImporter(archive, index)
    sys.meta_path.insert(0, native)
    try:
        code: int = import_module("sandproof_probe.main").main(sys.argv[1:], launch)
    except BaseException:
        if native.failure is None:
            raise
    # Also checked after a normal return, since the import may have failed in a thread.
    if native.failure is not None:
        return _fail(CANNOT_START + native.failure)
    return code


def _inherited_descriptors(archive: ZipFile) -> tuple[int, ...]:
    try:
        candidates = sorted(map(int, os.listdir("/proc/self/fd")))
    except OSError:
        candidates = list(range(_DESCRIPTORS_TRIED_WITHOUT_PROC))
    own = archive.fp.fileno() if archive.filename and archive.fp else None
    # The listing includes its own descriptor, which is closed by now.
    return tuple(n for n in candidates if n > 2 and n != own and os.path.exists(n))


def _native_index(archive: ZipFile, manifest: Manifest, abi: str) -> AbiIndex:
    present = {member for member in archive.namelist() if member.startswith(NATIVE)}
    if not present:
        # The light slice holds no library, and runs on any ABI.
        return AbiIndex(magic="", modules={}, bundled={})
    if abi not in manifest["abis"]:
        built_for = summarise(manifest["abis"])
        raise _WrongAbi(f"{THIS_PYTHON_IS}{abi}, and the probe was built for {built_for}")
    index = manifest["abis"][abi]
    if not present.issuperset(native_members(index)):
        raise _WrongAbi(NEEDS_SLICE + abi)
    return index


def _place(error: Exception) -> str:
    import traceback

    frame, line = list(traceback.walk_tb(error.__traceback__))[-1]
    return f"at {frame.f_globals.get('__name__')}:{line}"


def _fail(message: str) -> int:
    print(" ".join(message.split()), file=sys.stderr)
    return CANNOT_START_EXIT
