"""Runs the command, or only its reading, on a file of given text."""

import csv
import io
from dataclasses import dataclass

import pytest

from statespace_gp.cli import main
from statespace_gp.cli.arguments import parse
from statespace_gp.cli.dataset import read_dataset


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def rows(self):
        assert self.status == 0, self.err
        return list(csv.DictReader(io.StringIO(self.out)))

    @property
    def error(self):
        assert self.status != 0
        assert self.out == ""
        assert self.err.count("\n") == 1
        return self.err

    def numbers(self, name):
        return [float(row[name] or "nan") for row in self.rows]


@pytest.fixture
def save(tmp_path):
    def save(text, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return path

    return save


@pytest.fixture
def read(save):
    return lambda text, *options: (
        read_dataset(parse(["forecast", str(save(text)), *options]), []).frame
    )


@pytest.fixture
def command(capsys):
    def command(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return Outcome(status, *capsys.readouterr())

    return command
