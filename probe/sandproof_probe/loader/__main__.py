"""The archive's entry point: checks the interpreter and installs the importer.

Python 2.7 must be able to parse this file, so it has no annotations and no f-strings. Nothing
of ours can be imported until the importer is in place.
"""

import os
import sys

# The stdin stub sets these two; they are absent when the archive runs as a file.
delivered_archive = globals().get("delivered_archive")
delivered_plan = globals().get("delivered_plan")

try:
    if sys.version_info < (3, 10):  # noqa: UP036
        raise RuntimeError("Python " + sys.version.split()[0] + " is too old; 3.10 is the minimum")

    sys.dont_write_bytecode = True
    standard_library = os.path.dirname(sys.modules["encodings"].__path__[0])
    sys.path[:] = [
        entry
        for entry in sys.path
        if entry == standard_library or os.path.basename(entry) == "lib-dynload"
    ]

    import io
    import zipfile

    archive = zipfile.ZipFile(
        io.BytesIO(delivered_archive) if delivered_archive else os.path.dirname(__file__)
    )
    importer = type(sys)("importer")
    exec(archive.read("site-packages/sandproof_probe/loader/importer.py"), vars(importer))
    importer.install(archive)

    from sandproof_probe.loader.start import start
except Exception as error:
    sys.stderr.write("sandproof-probe: cannot start: " + (str(error) or repr(error)) + "\n")
    sys.exit(3)

sys.exit(start(archive, delivered_plan))
