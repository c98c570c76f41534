import pytest

from bittern.web.app import make_app
from tests.web.stations import planted_station


@pytest.fixture
def planted(tmp_path):
    return planted_station(tmp_path / "data")


@pytest.fixture
def client(planted):
    return make_app(planted[0]).test_client()
