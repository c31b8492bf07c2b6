import os

import pytest

from nightscore.environment import override_environment, set_variables


@pytest.fixture(autouse=True)
def _set_existing_variable(monkeypatch):
    monkeypatch.setenv("EXISTING", "old")


def test_override_environment_also_reverts_the_changes_of_a_failing_block():
    expected = dict(os.environ)
    with pytest.raises(ImportError), override_environment({"EXISTING": "new", "ADDED": "1"}):
        assert (os.environ["EXISTING"], os.environ["ADDED"]) == ("new", "1")
        os.environ["SET_ON_IMPORT"] = "1"
        del os.environ["PATH"]
        raise ImportError
    assert dict(os.environ) == expected


def test_set_variables_reverts_only_its_own(monkeypatch):
    expected = dict(os.environ) | {"UNRELATED": "1"}
    with set_variables({"EXISTING": "new", "ADDED": "1"}):
        assert (os.environ["EXISTING"], os.environ["ADDED"]) == ("new", "1")
        monkeypatch.setenv("UNRELATED", "1")
    assert dict(os.environ) == expected
