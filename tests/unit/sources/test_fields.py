import subprocess
import sys

from nightscore.sources.fields import ROLES
from nightscore.sources.inference.column_aliases import get_exact_role
from nightscore.sources.vocabulary.folding import get_name_key

# Adds a field to the table before any module that derives from it is imported.
NEW_FIELD_SCRIPT = """
import typer
from nightscore.sources import fields

role = fields.Role("colour", priority=99, help="The colour.", aliases="colour shade")
field = fields.Field("colour", "string", role)
fields.FIELDS += (field,)
fields.ROLES["colour"], fields.FIELDS_BY_ROLE["colour"] = role, field

from nightscore.cli.reading_flags import with_reading_flags
from nightscore.sources.files.discovery import find_inputs
from nightscore.sources.reader import open_reviews

@typer.run
@with_reading_flags
def print_colours(path: str, *, reading):
    for options in (type(reading)(), reading):
        (chunk,) = open_reviews(find_inputs([path])[0], options).iter_chunks()
        print(*chunk.rows["colour"].to_pylist())
"""


def run_python(code, *arguments):
    return subprocess.check_output([sys.executable, "-c", code, *arguments], text=True).split()


def test_new_field_gets_a_column_aliases_and_a_flag(tmp_path):
    (tmp_path / "a.csv").write_text("text,Shade,finish\nGood, red ,matt\n")
    assert run_python(NEW_FIELD_SCRIPT, tmp_path / "a.csv", "--colour", "finish") == ["red", "matt"]


def test_every_alias_is_normalized_and_maps_to_its_own_role():
    roles_by_alias = [
        (alias, name)
        for name, role in ROLES.items()
        for alias in f"{role.aliases} {role.extra_aliases}".split()
    ]
    actual = [(get_name_key(alias), get_exact_role(alias)) for alias, _ in roles_by_alias]
    assert actual == roles_by_alias


def test_fields_module_imports_no_heavy_library():
    modules = run_python("import sys, nightscore.sources.fields; print(*sys.modules)")
    assert "nightscore.sources.fields" in modules
    assert {"pandas", "pyarrow", "pydantic"}.isdisjoint(modules)
