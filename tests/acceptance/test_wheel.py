import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

from helpers.support import ROOT


def test_wheel_contains_every_package_file(tmp_path):
    # A copy, since files from an earlier build would mask a missing file.
    ignore = shutil.ignore_patterns("__pycache__", "*.egg-info")
    for name in ("src", "flows", "models", "sql", "tasks"):
        shutil.copytree(ROOT / name, tmp_path / name, symlinks=True, ignore=ignore)
    for name in ("pyproject.toml", "prefect.yaml", "README.md"):
        shutil.copy(ROOT / name, tmp_path)
    expected = {
        path.relative_to(tmp_path / "src").as_posix()
        for path in (tmp_path / "src").rglob("*", recurse_symlinks=True)
        if path.is_file()
    }
    uv = Path(sys.executable).with_name("uv")
    subprocess.run([uv, "build", "--quiet", "--wheel"], cwd=tmp_path, check=True)
    [wheel] = (tmp_path / "dist").glob("*.whl")
    names = zipfile.ZipFile(wheel).namelist()
    assert "nightscore/flows/prefect.yaml" in expected
    assert {name for name in names if ".dist-info/" not in name} == expected
