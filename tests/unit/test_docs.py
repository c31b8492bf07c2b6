import re
import shlex

import pytest
import typer

from helpers.support import ROOT
from nightscore import Client, Settings
from nightscore.cli.main import app

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def iter_commands(group, prefix=()):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from iter_commands(command, (*prefix, name))
        elif not command.hidden:
            yield " ".join((*prefix, name)), command


COMMANDS = dict(iter_commands(typer.main.get_command(app)))


def get_flags(command):
    names = (name for option in command.params for name in (*option.opts, *option.secondary_opts))
    return {name for name in names if name.startswith("--")}


def collect_documented_flags(page):
    """Map each command to the flags in the table rows and sentences that name it.

    A row belongs to the commands in its first cell, and a sentence to those that it quotes.
    """
    flags_by_command = {}
    lines = page.partition("\n## JSON")[0].splitlines()
    rows = [(line.split("|")[1], line) for line in lines if line.startswith("|")]
    prose = " ".join(line for line in lines if not line.startswith("|"))
    sentences = [(sentence, sentence) for sentence in re.split(r"(?<=\.)\s", prose)]
    for subject, text in rows + sentences:
        for name in COMMANDS:
            if re.search(rf"`{name}[ `]", subject):
                flags_by_command.setdefault(name, set()).update(re.findall(r"--[a-z-]+", text))
    return flags_by_command


@pytest.mark.parametrize("name", COMMANDS)
def test_every_flag_is_documented_under_its_command(name):
    documented = collect_documented_flags((ROOT / "docs" / "commands.md").read_text())
    # The page's introduction documents --json for all commands.
    assert not get_flags(COMMANDS[name]) - {"--json"} - documented[name]


def test_flag_of_another_command_does_not_count_as_documented():
    page = "| `score` | Like `run`, with `--a` |\n\n`run` takes\n`--b`. `undo` takes `--c`."
    assert collect_documented_flags(page) == {"score": {"--a"}, "run": {"--b"}, "undo": {"--c"}}


def test_api_page_lists_a_method_for_every_command():
    page = (ROOT / "docs" / "python-api.md").read_text()
    table = page.partition("## Methods")[2].partition("\n## ")[0]
    rows = [line.split("|")[1:3] for line in table.splitlines() if line.startswith("| `")]
    commands, methods = (
        re.findall(r"`([\w ]+)`", "".join(cells)) for cells in zip(*rows, strict=True)
    )
    assert set(commands) == set(COMMANDS) - {"dashboard"}
    assert [name for name in methods if not hasattr(Client, name)] == []


def test_every_setting_is_documented():
    page = (ROOT / "docs" / "settings.md").read_text()
    assert set(re.findall(r"^\| `(\w+)`", page, re.MULTILINE)) >= set(Settings.model_fields)


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_link_targets_exist_and_examples_use_defined_flags(page):
    text = page.read_text()
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", text):
        path = page.parent / target if target else page
        assert path.exists(), target
        assert not anchor or anchor in list_anchors(path), f"{target}#{anchor}"
    for example in re.findall(r"^nightscore ([a-z].*)", text.replace("\\\n", " "), re.MULTILINE):
        words = shlex.split(example, comments=True)
        command = COMMANDS.get(" ".join(words[:2])) or COMMANDS[words[0]]
        assert {word for word in words if word.startswith("--")} <= get_flags(command), example


def test_architecture_page_names_only_existing_paths():
    page = (ROOT / "docs" / "architecture.md").read_text()
    names = set(re.findall(r"`([\w/]+(?:/|\.py|\.sql))`", page))
    directories = ("src", "flows", "tasks", "models", "sql", "recipe", "tests")
    paths = [path for name in directories for path in (ROOT / name, *(ROOT / name).rglob("*"))]
    assert names
    assert [name for name in names if not any(path.match(name) for path in paths)] == []
