"""Write results to files, to standard output and to standard error."""

import os
import sys
import textwrap
from argparse import Namespace
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TextIO

from agglo._base.files import open_atomically
from agglo._base.wording import one_line
from agglo._base.work import stderr_is_terminal

_WIDTH = 88


def check_targets(targets: Sequence[str], sources: Sequence[str], force: bool) -> None:
    """Refuse, before any work, output paths that would lose data."""
    seen = set()
    for target in targets:
        path = Path(target)
        if (place := target if target == "-" else os.path.realpath(path)) in seen:
            raise ValueError(f"Two outputs go to {target}. Give each its own file.")
        seen.add(place)
        if target == "-":
            continue
        folder = next(parent for parent in path.absolute().parents if parent.exists())
        if not folder.is_dir():
            raise ValueError(f"{folder} is a file, so it cannot hold {path.name}.")
        if path.is_dir():
            raise ValueError(f"{target} is a folder. Name a file.")
        if path.is_file() and any(_is_source(path, source) for source in sources):
            raise ValueError(f"{target} is the input, which is never overwritten.")
        if path.is_file() and not force:
            raise ValueError(f"{target} exists. Pass --force to replace it.")


def _is_source(path: Path, source: str) -> bool:
    try:
        found = os.fstat(sys.stdin.fileno()) if source == "-" else os.stat(source)
    except OSError:
        return False
    return os.path.samestat(path.stat(), found)


@contextmanager
def open_target(target: str) -> Iterator[BinaryIO]:
    """Yield standard output for "-", else a file that appears once it is complete."""
    if target == "-":
        yield sys.stdout.buffer
        return
    folders = [each for each in Path(target).parents if not each.exists()]
    try:
        Path(target).parent.mkdir(parents=True, exist_ok=True)
        with open_atomically(target) as file:
            yield file
    except BaseException:
        for folder in folders:
            with suppress(OSError):
                folder.rmdir()
        raise


def announce(args: Namespace, step: str) -> None:
    """Print the next step, if standard error is a terminal or --progress is given."""
    if args.progress or stderr_is_terminal():
        print(f"{step}...", file=sys.stderr, flush=True)


def summary_stream(targets: Sequence[str]) -> TextIO:
    """Return standard output, unless a result is written there."""
    return sys.stderr if "-" in targets else sys.stdout


def print_wrapped(lines: Iterable[str], stream: TextIO, indent: str = "") -> None:
    wrapper = textwrap.TextWrapper(
        _WIDTH, indent, f"{indent}  ", break_long_words=False, break_on_hyphens=False
    )
    for line in lines:
        print(wrapper.fill(one_line(line)), file=stream)


def print_ending(notes: Sequence[str], targets: Sequence[str], stream: TextIO) -> None:
    """End a summary with the notes on reading the file, and the files written."""
    files = [target for target in targets if target != "-"]
    for title, lines in (("How the file was read", notes), ("Written", files)):
        if lines:
            print(f"\n{title}", file=stream)
            print_wrapped(lines, stream, "  ")
