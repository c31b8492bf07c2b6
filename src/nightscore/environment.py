"""Temporary environment variables, for libraries that accept configuration in no other way."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from threading import RLock

_lock = RLock()


@contextmanager
def override_environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Set `variables`, and restore the whole environment when the block exits.

    Variables that the block itself changes are restored too, since some libraries set them on
    import. Blocks in different threads run one at a time, so keep them short.
    """
    with _lock:
        original = dict(os.environ)
        os.environ.update(variables)
        try:
            yield
        finally:
            for name in os.environ.keys() - original.keys():
                del os.environ[name]
            os.environ.update(original.items() - os.environ.items())


@contextmanager
def set_variables(variables: Mapping[str, str]) -> Iterator[None]:
    """Set `variables`, and restore only those when the block exits. The block may be long."""
    with _lock:
        original = {name: os.environ.get(name) for name in variables}
        os.environ.update(variables)
    try:
        yield
    finally:
        with _lock:
            for name, value in original.items():
                if value is None:
                    os.environ.pop(name, None)
                else:
                    os.environ[name] = value
