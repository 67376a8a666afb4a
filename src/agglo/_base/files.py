"""Write a file completely or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

PathLike = str | os.PathLike[str]


@contextmanager
def open_atomically(path: PathLike) -> Iterator[BinaryIO]:
    """Yield a binary file that takes the place of `path` once it is complete.

    After an error or an interrupt, `path` is unchanged. A file that is replaced keeps
    its permissions, and a symbolic link still points to it.
    """
    if Path(path).exists() and not Path(path).is_file():
        # A device or a pipe must not be replaced, and a folder is refused here.
        with open(path, "wb") as file:
            yield file
        return
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".agglo-{secrets.token_hex(8)}.tmp")
    try:
        with open(draft, "xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        if error.filename == str(draft):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise
    finally:
        if draft.exists():
            draft.unlink()


def write_atomically(path: PathLike, content: str | bytes) -> None:
    """Replace `path` with `content`; text is written as UTF-8."""
    with open_atomically(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)
