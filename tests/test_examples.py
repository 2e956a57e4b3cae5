"""Every example runs as a script, from any folder."""

import runpy
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch):
    def run(script):
        monkeypatch.setattr(sys, "argv", [str(script)])
        return runpy.run_path(str(script), run_name="__main__")

    monkeypatch.chdir(tmp_path)
    yield run
    plt.close("all")


def test_the_demo_fits_compares_and_saves_a_picture(run, capsys):
    fit = run(EXAMPLES / "co2.py")["fit"]
    printed = capsys.readouterr().out
    assert fit.converged
    assert "2,225 points, 59 missing" in printed
    assert "against the dense GP" in printed
    assert plt.imread("co2.png").std() > 0


@pytest.mark.parametrize(
    "script", sorted(set(EXAMPLES.glob("*.py")) - {EXAMPLES / "co2.py"}), ids=lambda p: p.name
)
def test_another_example_prints_or_saves_a_result(script, run, capsys, tmp_path):
    run(script)
    assert capsys.readouterr().out or any(tmp_path.iterdir())
