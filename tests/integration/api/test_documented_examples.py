import re
import shutil
import subprocess
import sys

from helpers.support import ROOT, build_environment


def test_python_api_examples_print_their_documented_output(tmp_path):
    page = (ROOT / "docs" / "python-api.md").read_text()
    examples = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    expected_outputs = re.findall(r"```text\n(.*?)```", page, re.DOTALL)
    assert examples and expected_outputs
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    # A file with no `__main__` guard, as users write one.
    (tmp_path / "script.py").write_text("\n".join(examples))
    process = subprocess.run(
        [sys.executable, "script.py"],
        env=build_environment(tmp_path / "home", device="cpu"),
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert (process.returncode, process.stderr) == (0, "")
    assert process.stdout == "".join(expected_outputs)
