from dataclasses import replace

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.http import Http404

from isowarp import Image, InputError, write_image
from isowarp_platform import storage
from isowarp_platform.accounts.erasing import erase_patient
from isowarp_platform.atlases import selectors, services
from isowarp_platform.atlases.models import Atlas
from isowarp_platform.entity import StaleError
from isowarp_platform.jobs.attempts import claim
from isowarp_platform.jobs.models import Job, JobKind
from isowarp_workers.atlas_libraries import invite_another_worker, load_version
from isowarp_workers.running import run_job
from tests.support.atlas_libraries import imported, named_folder, new_library, uploaded
from tests.support.people import GRID, person
from tests.support.platform import run_queued_jobs
from tests.support.platform_rt import finished


@pytest.fixture
def library(site, tmp_path):
    library = new_library(site)
    assert imported(site, library, named_folder(tmp_path / "set", (1, 2))).state == "succeeded"
    return library


def test_each_change_is_a_version_and_earlier_ones_stay_as_they_were(site, library, tmp_path):
    user = site.uploader
    atlas = services.add_patient(user=user, library=library, **uploaded(site, tmp_path, 3, {3: "GLAND", 7: "LN_1"}))
    before = library.current
    assert selectors.structure_counts(before) == {"Gland": 3, "LN_1": 1, "Node": 2}
    mapped = services.map_names(user=user, library=library, names={"ln 1": "Node", "Gland": ""}, based_on=2)
    assert selectors.structure_counts(mapped) == {"Node": 3}
    with pytest.raises(StaleError):
        services.map_names(user=user, library=library, names={"Gland": "Prostate"}, based_on=2)
    assert selectors.structure_counts(services.remove_atlas(user=user, atlas=atlas)) == {"Node": 2}
    before.refresh_from_db()
    assert selectors.structure_counts(before) == {"Gland": 3, "LN_1": 1, "Node": 2}
    assert [version.atlas_count for version in library.versions.all()] == [2, 3, 3, 2, 0]
    assert len({version.sha256 for version in library.versions.all()}) == 5


def test_a_refused_import_adds_nothing_and_keeps_no_file(site, library, tmp_path):
    image, labels = person(4)
    folder = named_folder(tmp_path / "more", (3, 4))
    write_image(Image(labels.voxels, replace(GRID, spacing=(4, 5, 5))), folder / "labels/case4.nii.gz")
    assert "“case4”: The labels do not fit" in imported(site, library, folder).message
    write_image(labels, folder / "labels/case4.nii.gz")
    write_image(Image(image.voxels + 1100, GRID), folder / "images/case4.nii.gz")
    assert "“case4” is not CT" in imported(site, library, folder).message
    assert "in the library already" in imported(site, library, named_folder(tmp_path / "again", (2,))).message
    with pytest.raises(InputError, match="not a zip"):
        services.request_import(user=None, library=library, archive=SimpleUploadedFile("a.zip", b"text"))
    assert (library.current.number, Atlas.objects.count(), len(list(storage.folder("atlases").iterdir()))) == (1, 2, 2)
    assert not list(storage.folder("atlas-imports").iterdir())


def test_requests_that_cannot_work_are_refused_at_once(site, tmp_path):
    library, scan = new_library(site), uploaded(site, tmp_path, 1)

    def refused(words, **changes):
        with pytest.raises(InputError, match=words):
            services.request_segmentation(user=None, **{"volume": scan["volume"], "version": library.current} | changes)

    refused("library is empty")
    services.add_patient(user=None, library=library, **scan)
    refused("never their own atlas", volume=uploaded(site, tmp_path, 2, patient_id="SIM-1")["volume"])
    refused("setting fusion", settings={"fusion": "magic"})
    with pytest.raises(InputError, match="in the library already"):
        services.add_patient(user=None, library=library, **scan)
    with pytest.raises(InputError, match="at least 3 patients"):
        services.request_validation(user=None, version=library.current)
    scan["volume"].modality = "MR"
    refused("The image is MR")


def test_another_department_has_a_library_only_while_it_is_shared(site, library, tmp_path):
    theirs = {"user": site.outsider, "version": library.current}
    volume = uploaded(site, tmp_path, 0, user=site.outsider)["volume"]
    with pytest.raises(Http404):
        services.request_segmentation(volume=volume, **theirs)
    services.share_library(user=site.admin, library=library, departments=[site.other_department])
    assert list(selectors.list_libraries(site.outsider)) == [library]
    assert not selectors.list_atlases(site.outsider)
    for change in (
        lambda: services.request_validation(**theirs),
        lambda: services.map_names(user=site.outsider, library=library, names={}),
    ):
        with pytest.raises(Http404):
            change()
    request = services.request_segmentation(volume=volume, **theirs)
    services.share_library(user=site.admin, library=library, departments=[])
    run_queued_jobs()
    assert "no longer shared" in Job.objects.get(id=request.job_id).message


def test_free_workers_register_the_atlases_and_the_fusion_finds_them_done(site, library, tmp_path):
    request = services.request_segmentation(
        user=None, volume=uploaded(site, tmp_path, 0)["volume"], version=library.current
    )
    leading = claim(request.job_id)
    invite_another_worker(leading)
    helpers = Job.objects.filter(kind=JobKind.ATLAS_REGISTRATION)
    run_job(helpers.get().id)
    assert sorted(helpers.values_list("state", flat=True)) == ["queued", "succeeded"]
    leading.give_up()
    assert finished(request).result.details["registered"] == 0
    run_queued_jobs()
    assert set(helpers.values_list("state", flat=True)) == {"succeeded"}
    assert helpers.count() == 3


def test_only_one_worker_holds_a_registration(library):
    loaded = load_version(library.current, lambda *_: None)
    store, key = loaded.store(library.id), f"{loaded.library.members[0].key}-target"
    with store.claiming(key, wait=False) as first, store.claiming(key, wait=False) as second:
        assert (first, second) == (True, False)
    with store.claiming(key, wait=False) as later:
        assert later


def test_an_erased_patient_leaves_the_library_and_its_registrations(
    site, library, tmp_path, django_capture_on_commit_callbacks
):
    scan = uploaded(site, tmp_path, 3, {3: "Gland", 7: "Node of Smith"})
    atlas, patient = services.add_patient(user=None, library=library, **scan), scan["volume"].patient
    version = library.current
    result = finished(services.request_segmentation(user=None, volume=scan["volume"], version=version)).result
    assert list(result.details["left_out"]) == ["Atlas 3"]
    assert len(list(storage.folder("atlases").glob(f"*/registrations/{patient.id}"))) == 2
    waiting = services.request_segmentation(user=None, volume=scan["volume"], version=version).job
    with django_capture_on_commit_callbacks(execute=True):
        services.erase_atlas(user=site.admin, atlas=library.atlases.get(number=1))
    assert {path.stem for path in (result.viewer_folder / "atlases").iterdir()} == {"2"}
    assert Job.objects.get(id=waiting.id).state == "failed"
    with django_capture_on_commit_callbacks(execute=True):
        erase_patient(user=site.admin, patient=patient, ground="requested")
    assert not atlas.folder.exists()
    assert not list(storage.folder("atlases").glob("*/registrations/*"))
    assert (library.current.change, library.current.intact) == ("Erased atlas 3", True)
    assert "smith" not in str(list(library.versions.values())).lower()
    with pytest.raises(InputError, match="has been erased"):
        services.usable_atlases(version)
