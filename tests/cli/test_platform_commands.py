"""The commands that need a database, run in this process on the test database."""

import re
import socket
from importlib import import_module

import numpy as np
import pytest
from typer.testing import CliRunner

import isowarp
from isowarp.errors import InputError
from isowarp.phantoms import torso_grid
from isowarp_cli.demo_cases import CASES, COARSE_SHAPE
from isowarp_cli.main import build_app
from isowarp_platform import startup, storage, viewing
from isowarp_platform.accounts.models import Department, Membership, User
from isowarp_platform.accounts.selectors import user_for_token
from isowarp_platform.atlases.models import Library
from isowarp_platform.audit.models import Event
from isowarp_platform.motion.sequences import likely_sequences
from isowarp_platform.patients.models import Instance, Patient, Volume
from isowarp_platform.results.models import Result
from tests.support.platform_data import stored_result, write_scan


@pytest.fixture
def run(site, monkeypatch):
    monkeypatch.setattr(startup, "prepare", lambda: storage.folder().mkdir(exist_ok=True))

    def invoke(*arguments):
        return CliRunner().invoke(build_app(), [str(argument) for argument in arguments])

    return invoke


def refusal(outcome):
    assert isinstance(outcome.exception, InputError), outcome.exception
    return str(outcome.exception)


def printed(label, outcome):
    return re.search(rf"{label}: (\S+)", outcome.output)[1]


def test_the_first_user_needs_only_a_name_and_is_an_admin(run):
    Department.objects.all().delete()
    password = printed("Password", run("user", "chief"))
    assert User.objects.get(username="chief").check_password(password)
    assert "chief: admin in Radiotherapy" in run("user").output


def test_further_users_need_a_role_and_among_several_a_department(run):
    assert "--department" in refusal(run("user", "physicist", "--role", "reviewer"))
    assert "--role" in refusal(run("user", "physicist", "--department", "radiotherapy"))
    assert "no role called boss" in refusal(run("user", "physicist", "--role", "boss"))
    outcome = run("user", "physicist", "--department", "radiotherapy", "--role", "reviewer", "--token", "scripts")
    assert Membership.objects.get(user=user_for_token(printed("Token", outcome))).role == "reviewer"


def test_a_password_is_reset_only_for_a_user_who_exists(run):
    assert "no user called admn" in refusal(run("user", "admn", "--new-password"))
    password = printed("Password", run("user", "admin", "--new-password"))
    assert User.objects.get(username="admin").check_password(password)


def test_import_reports_what_became_of_the_files(run, tmp_path):
    folder = tmp_path / "export"
    write_scan(folder / "ct")
    (folder / "notes.txt").write_text("Not an image")
    command = ("import", folder, "--department", "Radiotherapy")
    assert "6 taken, 0 already there, 1 set aside" in run(*command).output
    assert "0 taken, 6 already there" in run(*command).output
    assert Volume.objects.get().patient.department.name == "Radiotherapy"
    assert "None of the files" in refusal(run("import", folder / "notes.txt", *command[2:]))
    assert "no file or folder" in refusal(run("import", tmp_path / "absent", *command[2:]))


def test_verify_names_changed_and_missing_files(site, run, tmp_path):
    result = stored_result(site, tmp_path)
    head = printed("Head hash", run("verify"))
    assert run("verify", "--head", head).exit_code == 0
    assert "cut off" in run("verify", "--head", "0" * 64).output
    original = storage.original_path(site.department.id, Instance.objects.first().sha256)
    original.unlink()
    (result.folder / "field.nii.gz").write_bytes(b"other")
    outcome = run("verify")
    assert "problems found: 2" in refusal(outcome)
    assert f"{original.name} cannot be read" in outcome.output
    assert "field.nii.gz was changed" in outcome.output


def test_a_port_in_use_is_one_sentence(run):
    # Loading it resets logging. Inside the runner, Optax's log handler would then close pytest's stream.
    import_module("isowarp_platform.wsgi")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "already in use" in refusal(run("serve", "--port", taken.getsockname()[1]))


def errors_in_body_mm(case):
    """The stored transform against the phantom's true motion."""
    pair = case.simulate(torso_grid(COARSE_SHAPE))
    points = pair.fixed.grid.points()[pair.fixed_labels.voxels > 0]
    result = Result.objects.get(patient__dicom_id=case.patient_id, kind="registration")
    (name,) = {"field.nii.gz", "linear.tfm"} & set(result.plain_files)
    found = isowarp.read_transform(result.folder / name, pair.fixed, pair.moving)
    return np.linalg.norm(isowarp.map_points(found, points) - isowarp.map_points(pair.fixed_to_moving, points), axis=1)


def test_the_demo_shows_a_good_and_a_locally_wrong_registration_and_loads_once(run):
    first = run("demo", "--no-serve", "--coarse")
    assert first.exit_code == 0, first.exception
    rigid, deformable = (errors_in_body_mm(case) for case in CASES)
    assert np.median(rigid) < 2 < 10 < rigid.max()
    assert np.median(deformable) < min(torso_grid(COARSE_SHAPE).spacing) / 2
    registrations = Result.objects.filter(kind="registration")
    assert all(viewing.read_manifest(result.viewer_folder)["heat_maps"] for result in registrations)
    assert len(viewing.read_structure_list(Result.objects.get(kind="propagation").viewer_folder)) == 5
    assert viewing.read_dose_summary(Result.objects.get(kind="accumulation").viewer_folder)["max"] > 50

    ready = Patient.objects.get(dicom_id="PHANTOM-3")
    assert sorted(len(sequence) for sequence in likely_sequences(ready.volumes.all())) == [4, 10]
    assert (
        ready.studies.filter(series__modality="RTIMAGE").count() == Library.objects.get().current.atlases.count() == 2
    )

    events = Event.objects.count()
    accounts = re.findall(r"(demo-\w+) +(\S+)", run("demo", "--no-serve").output)
    assert Event.objects.count() == events
    assert len(accounts) == 4
    assert all(User.objects.get(username=name).check_password(password) for name, password in accounts)
