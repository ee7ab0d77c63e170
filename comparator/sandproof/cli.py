"""The `sandproof` command: finds the subcommand and turns failures into exit codes."""

import argparse
import io
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module

from sandproof_schema import __version__, startup
from sandproof_schema.errors import SandproofError, UsageError

MISUSE, BROKEN = 2, 3

# Each module has add_arguments(parser) and execute(arguments) -> exit code, and its docstring
# is the command's help. Only the chosen one is imported.
COMMANDS = {
    "init": ("sandproof.commands.init", "write a commented sandproof.toml"),
    "build": ("sandproof.commands.build", "make the probe file"),
    "run": ("sandproof.commands.run", "probe a sandbox and judge it"),
    "plan": ("sandproof.commands.plan", "print the plan to carry in by hand"),
    "check": ("sandproof.commands.check", "judge a report or evidence"),
    "diff": ("sandproof.commands.diff", "compare two runs"),
    "keygen": ("sandproof.commands.keygen", "make a key pair for signing evidence"),
    "verify": ("sandproof.commands.verify", "check signed evidence, or a broker's log"),
    "rules": ("sandproof.commands.rules", "list the rules"),
    "explain": ("sandproof.commands.explain", "explain one rule and its fix"),
    "broker": ("sandproof_broker.egress.command", "run the egress broker"),
    "secrets": ("sandproof_broker.secrets.command", "run the secrets broker"),
    "witness": ("sandproof_broker.witness.command", "listen beyond the boundary for leaks"),
}


def _parser(chosen: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="sandproof",
        description="Measure whether an AI-agent sandbox holds.",
        epilog="Exit codes: 0 clean, 1 violating, 2 misuse, 3 broken.",
    )
    parser.add_argument("--version", action="version", version=f"sandproof {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, (module_name, summary) in COMMANDS.items():
        command = commands.add_parser(
            name, help=summary, formatter_class=argparse.RawDescriptionHelpFormatter
        )
        if name == chosen:
            module = import_module(module_name)
            command.description = module.__doc__
            module.add_arguments(command)
            command.set_defaults(execute=module.execute)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    if argv is not None:
        return _execute(list(argv))
    startup.lighten()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # As Ctrl-C, so that the commands which we started are ended too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    code = _execute(sys.argv[1:])
    with suppress(OSError):
        # Or Python would try what is unwritten once more, and exit with a code of its own.
        sys.stdout.close()
    startup.prepare_to_exit()
    return code


def _execute(words: list[str]) -> int:
    try:
        arguments = _parser(words[0] if words else None).parse_args(words)
        code: int = arguments.execute(arguments)
        sys.stdout.flush()
    except UsageError as error:
        return _fail(str(error), MISUSE)
    except SandproofError as error:
        return _fail(str(error), BROKEN)
    except OSError as error:
        place = f"{error.filename!a}: " if error.filename else ""
        return _fail(place + (error.strerror or str(error)), BROKEN)
    except KeyboardInterrupt:
        return _fail("interrupted", BROKEN)
    except Exception as error:
        # Python's own exit code would read as "violating", and the message may quote a secret.
        return _fail(f"internal error ({type(error).__name__})", BROKEN)
    return code


def _fail(message: str, code: int) -> int:
    print(f"sandproof: {message}", file=sys.stderr)
    return code
