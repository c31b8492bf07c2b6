import os
from unittest import mock

import pytest
from pydantic import ValidationError

from nightscore import InputError, Settings
from nightscore.flows.hosting.environment import build_settings_variables
from nightscore.settings import load_settings


def write_settings_file(directory, content):
    directory.mkdir(exist_ok=True)
    (directory / "nightscore.toml").write_text(content)
    return directory


@pytest.fixture(autouse=True)
def _use_empty_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_home_argument_selects_the_settings_file(tmp_path):
    write_settings_file(tmp_path / "home", 'keep_models = 7\ndatabase_url = "postgresql:///a"')
    other_home = write_settings_file(tmp_path / "other", "keep_models = 99")
    settings = Settings(home=other_home)
    assert (settings.keep_models, settings.database_url) == (99, None)
    assert Settings().keep_models == 7


def test_home_in_the_working_directory_file_selects_the_settings_file(tmp_path, monkeypatch):
    monkeypatch.delenv("NIGHTSCORE_HOME")
    write_settings_file(tmp_path / "other", "keep_models = 99")
    write_settings_file(tmp_path, 'home = "other"')
    assert (Settings().home, Settings().keep_models) == (tmp_path / "other", 99)


def test_precedence_is_argument_variable_working_directory_home(tmp_path, monkeypatch):
    names = ("keep_models", "prefect_port", "retrain_after_labels", "stale_after_hours")
    write_settings_file(tmp_path / "home", "\n".join(f"{name} = 4" for name in names))
    write_settings_file(tmp_path, "\n".join(f"{name} = 3" for name in names[:3]))
    for name in names[:2]:
        monkeypatch.setenv(f"NIGHTSCORE_{name.upper()}", "2")
    settings = Settings(keep_models=1)
    assert [getattr(settings, name) for name in names] == [1, 2, 3, 4]


def test_child_process_variables_reproduce_the_settings(tmp_path, monkeypatch):
    home = write_settings_file(tmp_path / "other", 'database_url = "postgresql:///a"')
    monkeypatch.setenv("NIGHTSCORE_KEEP_MODELS", "2")
    settings = Settings(
        home=home,
        database_url=None,
        keep_models=9,
        time_zone="Asia/Tokyo",
        alert_url="json://user:secret@127.0.0.1",
        training={"epochs": 2},
        use_gpu_pool=True,
    )
    with mock.patch.dict(os.environ, build_settings_variables(settings)):
        assert load_settings().model_dump() == settings.model_dump()


def test_validation_error_omits_the_value():
    with pytest.raises(ValidationError, match="databse_url") as caught:
        Settings(databse_url="postgresql://a:hunter2@localhost/c")
    assert "hunter2" not in str(caught.value)


def test_malformed_json_variable_is_an_input_error(monkeypatch):
    monkeypatch.setenv("NIGHTSCORE_TRAINING", "epochs=2")
    with pytest.raises(InputError, match="training"):
        load_settings()
