from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.support.crowd import Crowd
from tests.support.lists import ask, requests_for_lists


def test_no_list_needs_more_queries_as_it_grows(site, signed_in, monkeypatch):
    monkeypatch.setattr("isowarp_platform.accounts.sessions.NOTE_EVERY_S", 3600)
    client = signed_in("admin")

    def queries(path, data):
        with CaptureQueriesContext(connection) as made:
            ask(client, path, data)
        return len(made)

    def grow(seed, patients):
        crowd = Crowd(site, seed)
        crowd.add_patients(patients)
        crowd.add_events(20 * patients)

    grow(0, 6)
    lists = [(path, data) for path, data in requests_for_lists(site) if data is None]
    for request in lists:
        ask(client, *request)  # The first look at a list is recorded in the trail.
    few = [queries(*request) for request in lists]
    grow(1, 12)
    assert [request for request, before in zip(lists, few, strict=True) if queries(*request) > before] == []
