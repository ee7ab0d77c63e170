"""Hands one target to atheris. Arguments: TARGET FOLDER SECONDS."""

import importlib
import sys
from pathlib import Path

from fixtures.lab.guard import require_seal

_INSTRUMENTED = [
    *("sandproof", "sandproof_broker", "sandproof_probe", "sandproof_schema"),
    *("fuzz", "h11", "dateutil"),
]

require_seal()
name, folder, seconds = sys.argv[1:]
atheris = importlib.import_module("atheris")
with atheris.instrument_imports(include=_INSTRUMENTED):
    from fuzz.targets import TARGETS

target = TARGETS[name]
for number, seed in enumerate(target.seeds):
    Path(folder, "corpus", f"seed-{number}").write_bytes(seed)
# Coverage cannot see into a regular expression, so the fuzzer is told the words that matter.
words = ("".join(f"\\x{byte:02x}" for byte in word) for word in (b"\n", *target.words))
Path(folder, "words").write_text("".join(f'"{word}"\n' for word in words))
options = [f"-max_total_time={seconds}", f"-dict={folder}/words", f"-artifact_prefix={folder}/"]
options += ["-timeout=10", "-print_final_stats=1", f"{folder}/corpus"]
atheris.Setup([sys.argv[0], *options], target.check)
atheris.Fuzz()
