import errno
import pickle

import pytest

from nightscore.errors import InputError, TransientError
from nightscore.sources.errors import ReadError, translate_read_errors


def test_nested_translation_names_the_input_once():
    with (
        pytest.raises(ReadError) as error,
        translate_read_errors("a.csv"),
        translate_read_errors("a.csv"),
    ):
        raise InputError("the file is empty.")
    copy = pickle.loads(pickle.dumps(error.value))
    assert (copy.input_name, copy.reason) == ("a.csv", "the file is empty.")
    assert str(copy) == "a.csv: the file is empty."


def test_full_disk_is_transient():
    with pytest.raises(TransientError, match="TMPDIR"), translate_read_errors("a.csv"):
        raise OSError(errno.ENOSPC, "No space left on device")
