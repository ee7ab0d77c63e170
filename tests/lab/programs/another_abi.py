"""The command, or with `api` a run from Python, on a machine whose Python no sandbox shares."""

import sys
from importlib.machinery import EXTENSION_SUFFIXES

import sandproof
from sandproof.cli import main

EXTENSION_SUFFIXES.insert(0, ".cpython-399-x86_64-linux-gnu.so")
sys.exit(sandproof.run().exit_code if sys.argv[1] == "api" else main(sys.argv[1:]))
