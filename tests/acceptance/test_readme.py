import re
import shlex
import subprocess

from helpers.support import ROOT, build_environment, run_command

# They run until stopped, and have tests of their own.
SERVER_COMMANDS = ("dashboard", "serve")


def test_readme_commands_succeed_in_order(tmp_path):
    readme = (ROOT / "README.md").read_text()
    script = "".join(re.findall(r"```sh\n(.*?)```", readme, re.DOTALL))
    env, outputs = build_environment(tmp_path / "home"), []
    for line in script.splitlines():
        arguments = shlex.split(line, comments=True)
        if arguments[0] == "make":
            # The recipe's last command. The earlier ones install, which is already done.
            recipe = subprocess.check_output(["make", "-sn", arguments[1]], cwd=ROOT, text=True)
            arguments = shlex.split(recipe.splitlines()[-1])
        if arguments[0].endswith("nightscore") and arguments[1] not in SERVER_COMMANDS:
            outputs.append(run_command(env, *arguments[1:], cwd=ROOT).stdout)
    scored, reported, predicted, queried, *_ = outputs
    assert "Scored 271 reviews" in scored
    [sample] = re.findall(r"```text\n(.*?)```", readme, re.DOTALL)
    assert [line for line in sample.splitlines() if line.strip() not in reported] == []
    assert predicted.startswith("negative") and "account" in predicted
    assert len(queried.splitlines()) == 6
