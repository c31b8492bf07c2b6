import pytest

from helpers.released_formats import Installation


@pytest.fixture
def released(server, tmp_path):
    """The released dump, restored. The first command migrates it."""
    url = server.create_database()
    installation = Installation(url.render_as_string(False), tmp_path)
    installation.restore_dump()
    yield installation
    server.drop_database(url)
