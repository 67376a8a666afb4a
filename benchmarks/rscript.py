"""Run the peers that are written in R."""

import shutil
import subprocess

HAS_R = shutil.which("Rscript") is not None


def run_r(code: str, *arguments: object) -> str:
    """Run `code` with `arguments` as its `commandArgs`, and return what it prints."""
    command = ["Rscript", "-", *map(str, arguments)]
    return subprocess.check_output(command, input=code, encoding="utf-8")
