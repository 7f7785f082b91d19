import pytest

from tests.support import gan


@pytest.fixture(autouse=True)
def tiny(monkeypatch):
    gan.shrink(monkeypatch)
