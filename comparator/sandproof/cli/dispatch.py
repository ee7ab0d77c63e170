"""Finds the subcommand, and turns failures into exit codes."""

import argparse
import logging
import sys
from importlib import import_module
from typing import NoReturn

from sandproof.cli.interruption import interruptible, was_interrupted
from sandproof.support import platform
from sandproof.support.terminal import say
from sandproof_schema import __version__
from sandproof_schema.support.errors import SandproofError, UsageError, WriteError
from sandproof_schema.support.inert import inert_message

MISUSE, BROKEN = 2, 3

# Each module has add_arguments(parser) and execute(arguments) -> exit code, and its docstring
# is the command's help. Only the chosen one is imported.
COMMANDS = {
    "init": ("sandproof.cli.init", "write a sandproof.toml, fitted to a sandbox or to fill in"),
    "scaffold": ("sandproof.cli.scaffold", "write a Compose deployment that holds"),
    "build": ("sandproof.cli.build", "make the probe file"),
    "run": ("sandproof.cli.run", "probe a sandbox and judge it"),
    "preflight": ("sandproof.cli.preflight", "before a task: has the sandbox drifted?"),
    "plan": ("sandproof.cli.plan", "print the plan to carry in by hand"),
    "check": ("sandproof.cli.check", "judge a report or evidence"),
    "diff": ("sandproof.cli.diff", "compare two runs"),
    "recreate": ("sandproof.cli.recreate", "a reset for Podman: replace a container by a new one"),
    "keygen": ("sandproof.cli.keygen", "make a key pair for signing evidence"),
    "verify": ("sandproof.cli.verify", "check signed evidence, or a broker's log"),
    "rules": ("sandproof.cli.rules", "list the rules"),
    "explain": ("sandproof.cli.explain", "explain one rule and its fix"),
    "addon": ("sandproof.cli.addon", "print the path of the logging addon for mitmproxy"),
    "broker": ("sandproof_broker.egress.command", "run the egress proxy"),
    "secrets": ("sandproof_broker.secrets.command", "run the secrets broker"),
    "witness": ("sandproof_broker.witness.command", "listen beyond the boundary for leaks"),
}


_TAKE_A_PREFIX = ("run", "init", "preflight", "recreate")
_GIVE_A_VERDICT = ("run", "check", "preflight")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(inert_message(message))

    def exit(self, status: int = 0, message: str | None = None) -> NoReturn:
        sys.stdout.flush()  # or help that went nowhere would exit 0
        super().exit(status, message)


def _parser(chosen: str | None) -> argparse.ArgumentParser:
    parser = _Parser(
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
            if module_name.startswith("sandproof_broker.") and not platform.is_linux():
                raise UsageError(f"`sandproof {name}` needs Linux; run it in a container")
            module = import_module(module_name)
            command.description = module.__doc__
            module.add_arguments(command)
            command.add_argument(
                "--debug", action="store_true", help="show where a crash came from, redacted"
            )
            command.set_defaults(execute=module.execute)
    return parser


def _without_prefix(words: list[str]) -> tuple[list[str], list[str] | None]:
    """What follows `--` is another program's command line, which argparse must not read."""
    if "--" not in words or words[0] not in _TAKE_A_PREFIX:
        return words, None
    end = words.index("--")
    if not words[end + 1 :]:
        raise UsageError("after -- comes a prefix that runs a command inside the sandbox")
    return words[:end], words[end + 1 :]


def execute(words: list[str]) -> int:
    try:
        with interruptible():
            return _execute(words)
    except SystemExit:
        raise
    except BaseException as error:  # a panic in a native library is no Exception
        message, code = _ending(error)
        # A verdict that was reached has been shown, even if a file or stdout then failed.
        is_told = was_interrupted() or isinstance(error, KeyboardInterrupt | WriteError | OSError)
        if code == BROKEN and not is_told and words and words[0] in _GIVE_A_VERDICT:
            message = f"the check was inconclusive: {message}"
    say(f"sandproof: {message}")
    return code


def _execute(words: list[str]) -> int:
    words, prefix = _without_prefix(words)
    arguments = _parser(words[0] if words else None).parse_args(words)
    arguments.prefix = prefix
    if arguments.debug:
        from sandproof.cli.debug import show_tracebacks

        show_tracebacks()
    code: int = arguments.execute(arguments)
    sys.stdout.flush()
    return code


def _ending(error: BaseException) -> tuple[str, int]:
    if was_interrupted() or isinstance(error, KeyboardInterrupt):
        return "interrupted", BROKEN
    if isinstance(error, SandproofError):
        return str(error), MISUSE if isinstance(error, UsageError) else BROKEN
    if isinstance(error, OSError):
        place = f"{error.filename!a}: " if error.filename else ""
        return place + (error.strerror or str(error)), BROKEN
    logging.getLogger(__name__).debug("sandproof crashed", exc_info=error)
    # Python's own exit code would read as "violating", and the message may quote a secret.
    return f"internal error ({type(error).__name__}); --debug shows where", BROKEN
