"""The `agglo` command. It imports nothing heavy until the options are read."""

import atexit
import gc
import io
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from agglo.cli.options import build_parser

_MODULES = {"segment": "segments", "predict": "segments", "tree": "trees"}
# The shell's exit statuses for SIGINT and SIGPIPE.
_INTERRUPTED, _PIPE_CLOSED = 130, 141
# Python's default is 700, or 2,000 from version 3.13.
_OBJECTS_BETWEEN_COLLECTIONS = 200_000


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. An error is one line of text."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    args = build_parser().parse_args(argv)
    if argv is None:
        # agglo is the whole process, so the garbage collection at exit can be skipped.
        atexit.register(gc.freeze)
        # The imports make many objects and almost no garbage, so collect less often.
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: _tell("warning", message)
            commands = import_module(f"{__name__}.{_MODULES[args.command]}")
            getattr(commands, f"run_{args.command}")(args)
        sys.stdout.flush()
    except KeyboardInterrupt:
        _tell("error", "Interrupted.")
        return _INTERRUPTED
    except BrokenPipeError:
        # Python flushes standard output again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except Exception as error:
        if os.environ.get("AGGLO_TRACEBACK"):
            raise
        _tell("error", _explain(error))
        return 1
    return 0


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    if isinstance(error, MemoryError):
        return str(error) or "Out of memory."
    if isinstance(error, ImportError | ValueError | OSError) and str(error):
        return str(error)
    return (
        f"Unexpected {type(error).__name__}: {error}. "
        "Set AGGLO_TRACEBACK=1 for the details, and please report it."
    )


def _tell(kind: str, message: object) -> None:
    line = "".join(letter if letter.isprintable() else " " for letter in str(message))
    print(f"agglo: {kind}: {line}", file=sys.stderr, flush=True)
