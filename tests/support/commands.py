"""Run the command in this process, and tell its own errors from accidents."""

import contextlib
import io
import os
import traceback
import warnings
from unittest.mock import patch

from agglo.cli import main


def assert_is_deliberate(error):
    """An error is clear only if agglo worded it, in a `raise` statement of its own."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    is_ours = f"agglo{os.sep}" in frame.filename and frame.line.startswith("raise ")
    if not (is_ours and isinstance(error, ValueError | MemoryError)):
        raise error


def attempt(*words):
    """Return what the command prints, or None if it is refused with a clear error."""
    output = io.StringIO()
    with (
        patch.dict(os.environ, AGGLO_TRACEBACK="1"),
        contextlib.redirect_stdout(output),
        contextlib.redirect_stderr(output),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("error", RuntimeWarning)
        try:
            assert main([*map(str, words), "--force"]) == 0
        except (ValueError, MemoryError) as error:
            assert_is_deliberate(error)
            return None
    return output.getvalue()
