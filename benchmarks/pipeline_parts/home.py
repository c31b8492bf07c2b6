"""A temporary nightscore home, and the program that runs commands in it."""

from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from helpers.support import COMMAND, build_environment
from nightscore.settings import Settings
from nightscore.sql.database import open_database
from pipeline_parts.measurement import measure_command


@dataclass(frozen=True)
class Home:
    """A home with an embedded Postgres. `setting_values` apply to every command."""

    directory: Path
    program: str
    setting_values: dict[str, str]

    @property
    def env(self):
        return build_environment(self.directory, **self.setting_values)

    @property
    def settings(self):
        return Settings(home=self.directory, database_url=None, **self.setting_values)

    def open_database(self):
        """Keep Postgres running for a block. Outside one, each command starts and stops it."""
        return open_database(self.settings)

    def measure_command(self, *arguments, **variables):
        """Run the program with the further environment `variables`, and return its measurement."""
        return measure_command([self.program, *arguments], self.env | variables)


@contextmanager
def create_home(program=COMMAND, **setting_values):
    """Yield an empty `Home`, and delete it afterwards."""
    with TemporaryDirectory() as directory:
        yield Home(Path(directory), program, setting_values)
