"""Django is imported inside the fixtures, after the suite has configured it."""

import pytest


@pytest.fixture
def ids(site, tmp_path, monkeypatch):
    from tests.access.rows import api_ids

    return api_ids(site, tmp_path, monkeypatch)


@pytest.fixture
def addresses(site, tmp_path, monkeypatch):
    from tests.access.rows import page_addresses

    return page_addresses(site, tmp_path, monkeypatch)
