from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from isowarp.settings.motion import MotionTraining
from isowarp_platform.atlases.models import Atlas
from isowarp_platform.atlases.services import create_library
from isowarp_platform.atlases.versions import add_atlases
from isowarp_platform.learning.services import request_training
from tests.support.crowd import Crowd
from tests.support.lists import ask, requests_for_lists
from tests.support.reviewable import add_patient, add_volume
from tests.support.studies import activated, stored_study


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


def test_calibrations_models_and_atlases_are_searched_and_paged_in_constant_queries(site, signed_in, monkeypatch):
    monkeypatch.setattr("isowarp_platform.accounts.sessions.NOTE_EVERY_S", 3600)
    monkeypatch.setattr("isowarp_web.views.requests.PAGE_SIZE", 3)
    client, volume = signed_in("admin"), add_volume(add_patient(site))
    library = create_library(user=None, department=site.department, name="Ärzte")

    def add(name):
        activated(site, stored_study(site, modality=name))
        request_training(user=site.uploader, name=name, settings=MotionTraining(), training=[[volume]])
        add_atlases(None, library, [Atlas(kind="CT", structure_names=["Gland"], sha256=name, file_name=name)])

    lists = [
        (reverse("calibrations"), "calibrations", "page"),
        (reverse("calibrations"), "studies", "studies-page"),
        (reverse("models"), "page", "page"),
        (reverse("libraries"), "page", "page"),
        (reverse("library", args=[library.id]), "page", "page"),
    ]

    def queries(path):
        ask(client, path, None)
        with CaptureQueriesContext(connection) as made:
            ask(client, path, None)
        return len(made)

    add("Ärzte")
    few = [queries(path) for path, _, _ in lists]
    for name in ("CT", "MR", "PT"):
        add(name)
        create_library(user=None, department=site.department, name=name)
    assert [queries(path) for path, _, _ in lists] == few
    for path, rows, field in lists:
        first = ask(client, path, None)
        assert f'name="{field}" value="2"' in first.text
        assert len({*first.context[rows], *ask(client, path, {field: 2}).context[rows]}) == 4
        assert [len(ask(client, path, {"search": word}).context[rows]) for word in ("ärz", "liver")] == [1, 0]
    for route in ("calibrations", "calibration-studies", "models", "atlas-libraries"):
        assert [client.get(f"/api/{route}", asked).json()["count"] for asked in ({}, {"search": "ärz"})] == [4, 1]
    add_atlases(None, library, [Atlas(kind="CT", structure_names=["Gland"], sha256="own", volume=volume)])
    for word in ("phantom box", "5"):
        assert [atlas.number for atlas in ask(client, lists[-1][0], {"search": word}).context["page"]] == [5]
