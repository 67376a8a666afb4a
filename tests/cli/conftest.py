from dataclasses import dataclass
from pathlib import Path

import pytest

from agglo.cli import main


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    def says(self, words):
        """Look in the standard output, wherever its lines were wrapped."""
        return words in " ".join(self.out.split())


class Shell:
    """Runs the command in this process, in an empty folder."""

    def __init__(self, capsys):
        self.capsys = capsys

    def save(self, content, name="table.csv"):
        Path(name).write_bytes(
            content.encode() if isinstance(content, str) else content
        )
        return name

    def attempt(self, *words):
        try:
            status = main(list(map(str, words)))
        except SystemExit as stop:
            status = stop.code
        return Outcome(status, *self.capsys.readouterr())

    def run(self, *words):
        outcome = self.attempt(*words)
        assert outcome.status == 0, outcome.err
        return outcome

    def refusal(self, *words):
        """Return the one line with which the command fails."""
        outcome = self.attempt(*words)
        assert outcome.status != 0
        assert outcome.out == ""
        assert outcome.err.startswith("agglo: error: ")
        assert outcome.err.count("\n") == 1
        return outcome.err


@pytest.fixture
def shell(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("AGGLO_TRACEBACK", raising=False)
    return Shell(capsys)


@pytest.fixture
def no_pictures(monkeypatch):
    """Skip the report's plots, which take most of a small run's time."""
    monkeypatch.setattr("agglo.segmentation.report._picture", lambda draw: "data:,")
