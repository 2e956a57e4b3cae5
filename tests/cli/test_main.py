"""The command as a process: help, errors, signals, pipes and the files that it writes."""

import io
import os
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest

from statespace_gp.cli import run

ROOT = Path(__file__).parents[2]
TEXT = "t,y\n" + "".join(f"{t},{t % 3}.5\n" for t in range(20))


@pytest.fixture
def path(save, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return save(TEXT)


@pytest.mark.parametrize("arguments", [["--help"], ["forecast", "--help"], ["--version"]])
def test_help_imports_nothing_heavy(arguments):
    line = [sys.executable, "-X", "importtime", "-m", "statespace_gp", *arguments]
    done = subprocess.run(line, cwd=ROOT, capture_output=True, text=True, check=True)
    assert "statespace-gp" in done.stdout
    assert not any(name in done.stderr for name in ("numpy", "pandas", "numba", "duckdb"))


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--horizon", "0"], 2, "--horizon: must be a positive whole number"),
        (["--horizon", "2.5"], 2, "--horizon"),
        (["--horizon", "999999999999"], 1, "horizon must be at most"),
        (["--horizon", "2 years"], 1, "horizon"),
        (["--level", "95"], 2, "--level: must be a fraction"),
        (["--period", "-3"], 1, "period"),
        (["--encoding", "zip"], 2, "--encoding"),
        (["--time-format", "%Q"], 1, "Q"),
        (["--colour"], 2, "--colour"),
        (["--plot", "p.txt"], 1, "--plot must end in"),
        (["--out", "nowhere/o.csv"], 1, "does not exist"),
        (["--out", "."], 1, "not an ordinary file"),
        (["--out", "p.png", "--plot", "./p.png"], 1, "same file"),
    ],
)
def test_an_error_is_one_line(command, path, options, status, message):
    done = command("forecast", path, *options)
    assert message in done.error
    assert done.status == status
    assert os.listdir() == [path.name]


@pytest.mark.parametrize("name", ["absent.csv", "*.csv", "."])
def test_a_file_that_cannot_be_opened_is_named(command, path, name):
    assert f"error: {name}: " in command("forecast", name).error


def test_standard_input_and_out_give_the_same_table(command, path, monkeypatch):
    expected = command("forecast", path).out
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(TEXT.encode())))
    assert command("forecast", "-", "--out", "o.csv").out == ""
    assert Path("o.csv").read_text() == expected


@pytest.mark.parametrize("link", [None, os.link, os.symlink])
def test_the_input_is_never_overwritten(command, path, link):
    if link:
        link(path, "other.png")
    options = ("--plot", "other.png") if link else ("--out", path.name)
    assert "would overwrite the input" in command("forecast", path, *options).error
    assert path.read_text() == TEXT


@pytest.mark.parametrize(
    ("fault", "status"), [(OSError(28, "No space left on device"), 1), (KeyboardInterrupt(), 130)]
)
def test_a_failure_while_writing_leaves_the_old_files(command, path, monkeypatch, fault, status):
    def break_off(*_):
        yield "time,forecast\n"
        raise fault

    monkeypatch.setattr(run, "to_csv", break_off)
    Path("o.csv").write_text("old")
    done = command("forecast", path, "--out", "o.csv", "--plot", "p.png")
    assert done.status == status
    assert done.err == "statespace-gp: error: o.csv: No space left on device\n" * (status == 1)
    assert sorted(os.listdir()) == ["o.csv", path.name]
    assert Path("o.csv").read_text() == "old"


def test_an_interrupt_wrapped_by_a_library_is_quiet(command, path, monkeypatch):
    def wrapped(*_):
        raise SystemError("returned a result with an exception set") from KeyboardInterrupt()

    monkeypatch.setattr(run, "read_dataset", wrapped)
    done = command("forecast", path)
    assert (done.status, done.err) == (130, "")


def test_an_interrupt_inside_the_reader_is_quiet(command, path, monkeypatch):
    def interrupted(*_, **__):
        raise RuntimeError("Query interrupted")

    monkeypatch.setattr(duckdb.DuckDBPyConnection, "read_csv", interrupted)
    done = command("forecast", path)
    assert (done.status, done.err) == (130, "")


def test_a_closed_pipe_is_quiet(command, path):
    command("forecast", path)  # any compiling is announced here
    line = [sys.executable, "-m", "statespace_gp", "forecast", path, "--horizon", "20000"]
    pipe = subprocess.PIPE
    with subprocess.Popen(line, cwd=ROOT, stdout=pipe, stderr=pipe) as process:
        assert process.stdout.readline().startswith(b"time,forecast")
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 141


def test_control_characters_from_the_file_do_not_reach_the_terminal(command, save):
    assert "\x1b" not in command("forecast", save(TEXT + "20,\x1b[2J\n")).error
