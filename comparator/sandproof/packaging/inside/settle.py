"""The first code that an unpacked Python runs. It imports nothing of ours.

It loads the rest of itself into memory and removes its folder. So the probe finds none of it, and
nothing is left however the probe ends. It then acts on `-c CODE` or a file, as Python would.
"""

import marshal
import sys
import zlib
from _frozen_importlib import ModuleSpec
from _frozen_importlib_external import PathFinder

_PYC_HEADER_BYTES = 16
_BOOT = sys.path[0]
_REST: dict[str, bytes] = marshal.loads(globals()["__loader__"].get_data("rest"))
_LIBRARY = f"lib/python3.{sys.version_info.minor}/"


class _StandardLibrary:
    """Serves it from memory, in place of the zip that it came in."""

    def __init__(self, entry: str) -> None:
        if not entry.startswith(_BOOT):
            raise ImportError

    def find_spec(self, name: str, target: object = None) -> ModuleSpec | None:
        stem = name.replace(".", "/")
        for file in (f"{stem}{one}{kind}" for one in ("/__init__", "") for kind in (".pyc", ".py")):
            if _LIBRARY + file in _REST:
                spec = ModuleSpec(name, self, origin=f"{_BOOT}/{file}", loader_state=file)  # type: ignore[arg-type]
                spec.has_location = True
                if "/__init__." in file:
                    spec.submodule_search_locations = [f"{_BOOT}/{stem}"]
                return spec
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: object) -> None:
        file = vars(module)["__spec__"].loader_state
        data = zlib.decompress(_REST[_LIBRARY + file])
        is_source = file.endswith(".py")
        code = compile(data, file, "exec") if is_source else marshal.loads(data[_PYC_HEADER_BYTES:])
        exec(code, vars(module))


def _load_native_code() -> None:
    native = [name for name in _REST if not name.endswith((".py", ".pyc"))]
    for name in native:
        with open(f"{sys.prefix}/{name}", "wb") as file:
            file.write(zlib.decompress(_REST.pop(name)))
    PathFinder.invalidate_caches()
    # One may need a library that the installation left to the image. The probe then does without.
    for name in native:
        with suppress(ImportError, OSError):
            if name.startswith(_LIBRARY):
                __import__(os.path.basename(name).partition(".")[0])
            else:
                __import__("ctypes").CDLL(f"{sys.prefix}/{name}")


def _restore_environment() -> None:
    """As the unpacker got it. A shell adds some variables, and drops those with odd names."""
    with suppress(OSError), open("/proc/self/stat", "rb") as stat:
        with open(b"/proc/%s/environ" % stat.read().rpartition(b")")[2].split()[1], "rb") as file:
            pairs = [entry.partition(b"=") for entry in file.read().split(b"\0")]
        if len(pairs) > 1:  # Some kernels show nothing there.
            os.environb.clear()
        os.environb.update((name, value) for name, equals, value in pairs[::-1] if name and equals)


def _remove_folder() -> None:
    for folder, _, names in os.walk(sys.prefix, topdown=False):
        for name in names:
            os.unlink(f"{folder}/{name}")
        os.rmdir(folder)


# Should Python ever take another folder for its own, that one must not be touched.
if not sys.prefix.rpartition("/")[2].startswith(".sandproof-"):
    sys.exit("sandproof-probe: cannot start: the interpreter did not find its folder")
sys.path_hooks.insert(0, _StandardLibrary)
sys.path_importer_cache.clear()
sys.path[:] = [_BOOT, f"{sys.prefix}/{_LIBRARY}lib-dynload"]

import os  # noqa: E402
from contextlib import suppress  # noqa: E402

_load_native_code()
_restore_environment()
_remove_folder()
del sys.argv[0]
if sys.argv[0] == "-c":
    exec(sys.argv.pop(1), {"__name__": "__main__"})
else:
    __import__("runpy").run_path(sys.argv[0], run_name="__main__")
