"""Imports pure Python from the archive. It runs first, so it may import nothing of ours."""

import marshal
import sys
import zlib
from importlib.machinery import BuiltinImporter, FrozenImporter, ModuleSpec, PathFinder
from importlib.util import MAGIC_NUMBER
from types import CodeType, ModuleType
from zipfile import BadZipFile, ZipFile

SOURCES = "site-packages/"
BYTECODE = "bytecode/"
ORIGIN = "/sandproof-probe.pyz"  # Stands in for the archive's path in tracebacks.

_PYC_HEADER_BYTES = 16


def bytecode_member(source_path: str, magic: str) -> str:
    """Where the archive keeps a source file's bytecode for one magic number."""
    return f"{BYTECODE}{magic}/{source_path}c"


class ArchiveImporter:
    """Finds and runs modules: from bytecode if there is some for this Python, else from source."""

    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self._members = frozenset(archive.namelist())
        self._magic = MAGIC_NUMBER.hex()

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        stem = name.replace(".", "/")
        for source_path, is_package in ((f"{stem}/__init__.py", True), (f"{stem}.py", False)):
            if self._holds(source_path):
                spec = ModuleSpec(
                    name,
                    self,  # type: ignore[arg-type]  # importlib.abc is too slow to import.
                    origin=f"{ORIGIN}/{source_path}",
                    loader_state=source_path,
                    is_package=is_package,
                )
                spec.has_location = True
                return spec
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        try:
            code = self._code(module.__spec__.loader_state)
        except (BadZipFile, zlib.error) as error:
            raise ImportError(f"the probe file is damaged ({error})") from None
        exec(code, vars(module))

    def _holds(self, source_path: str) -> bool:
        return (
            bytecode_member(source_path, self._magic) in self._members
            or SOURCES + source_path in self._members
        )

    def _code(self, source_path: str) -> CodeType:
        compiled = bytecode_member(source_path, self._magic)
        if compiled in self._members:
            code: CodeType = marshal.loads(self._archive.read(compiled)[_PYC_HEADER_BYTES:])
            return code
        source = self._archive.read(SOURCES + source_path)
        return compile(source, f"{ORIGIN}/{source_path}", "exec", dont_inherit=True)


def install(archive: ZipFile) -> None:
    """Import from the archive, and forget what the sandbox's .pth files hooked or preloaded."""
    importer = ArchiveImporter(archive)
    sys.meta_path[:] = [BuiltinImporter, FrozenImporter, importer, PathFinder]
    for name in list(sys.modules):
        if importer.find_spec(name.partition(".")[0]):
            del sys.modules[name]
