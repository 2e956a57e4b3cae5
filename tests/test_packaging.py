import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def python(*arguments, cwd):
    return subprocess.run([sys.executable, *arguments], cwd=cwd, capture_output=True, text=True)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Build an sdist from a copy of the checkout, and a wheel from the sdist."""
    source = tmp_path_factory.mktemp("source")
    for name in ("setup.cfg", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    for name in ("statespace_gp", "spectral"):
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / name, source / name, symlinks=True, ignore=ignore)
    result = python("-m", "build", "--no-isolation", cwd=source)
    assert result.returncode == 0, result.stdout + result.stderr
    return next(source.glob("dist/*.whl"))


def test_the_wheel_holds_every_module_and_nothing_else(wheel):
    expected = {"statespace_gp/py.typed", "statespace_gp/__init__.pyi"}
    for folder, prefix in (("statespace_gp", ""), ("spectral", "statespace_gp/")):
        expected |= {prefix + p.relative_to(ROOT).as_posix() for p in (ROOT / folder).rglob("*.py")}
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected


def test_the_wheel_imports_from_any_folder(wheel, tmp_path):
    shutil.unpack_archive(wheel, tmp_path, "zip")
    result = python(
        "-c", "from statespace_gp import spectral as s; print(s.__file__)", cwd=tmp_path
    )
    assert result.returncode == 0, result.stderr
    assert Path(result.stdout.strip()).samefile(tmp_path / "statespace_gp/spectral/__init__.py")


def test_spectral_refuses_to_load_under_another_name():
    result = python("-c", "import spectral", cwd=ROOT)
    assert "ImportError" in result.stderr
    assert "from statespace_gp import spectral" in result.stderr


def test_the_checkout_links_spectral_into_the_package():
    assert (ROOT / "statespace_gp/spectral").samefile(ROOT / "spectral")
