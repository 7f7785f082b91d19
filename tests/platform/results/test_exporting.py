import io
import shutil
import zipfile

import highdicom
import numpy as np
import pydicom
import pytest
from django.core.exceptions import PermissionDenied
from django.http import Http404

from isowarp.errors import InputError
from isowarp_platform import integrity, storage
from isowarp_platform.audit.models import Event
from isowarp_platform.derivations.selectors import list_derivations
from isowarp_platform.derivations.services import DoseChoice, request_accumulation, request_propagation
from isowarp_platform.results.exporting import accepted_dicom_files, download_dicom
from isowarp_platform.results.models import Export
from isowarp_platform.results.services import download_file
from isowarp_platform.reviews.whereabouts import list_copies
from isowarp_platform.worklist import list_waiting
from tests.support.deciding import rule
from tests.support.platform_rt import Scan, finished, registered, staged, two_scans
from tests.support.rt import dciodvfy_errors

PARTS = ("Ball", "Core")
MARKED_FIELDS = ("SeriesDescription", "ContentLabel", "ContentDescription", "StructureSetLabel", "DoseComment")


@pytest.fixture
def results(site, tmp_path):
    """A registration's, then a propagation's and an accumulation's that came through it."""
    fixed, moving = two_scans(tmp_path)
    registration = registered(site, fixed, moving, dose := moving.dose())
    requests = (
        request_propagation(
            user=site.uploader, registration=registration, structures=list(map(moving.structure, PARTS))
        ),
        request_accumulation(user=site.uploader, target=fixed.volume, doses=[DoseChoice(staged(dose), registration)]),
    )
    return [registration.result, *(finished(request).result for request in requests)]


def downloaded(user, result, reason=""):
    response = download_dicom(user=user, result=result, reason=reason)
    content = io.BytesIO(b"".join(response.streaming_content))
    response.file_to_stream.close()
    if response.filename.endswith(".dcm"):
        return [pydicom.dcmread(content)]
    with zipfile.ZipFile(content) as archive:
        return [pydicom.dcmread(archive.open(name)) for name in archive.namelist()]


def marks(datasets):
    words = {
        str(dataset[field].value).split()[0] for dataset in datasets for field in MARKED_FIELDS if field in dataset
    }
    return {word if word.startswith("UN") else "" for word in words}


def test_an_unaccepted_result_leaves_only_with_a_reviewers_audited_reason_and_is_marked(site, results):
    for result in results:
        with pytest.raises(InputError, match="Only an accepted result"):
            accepted_dicom_files(result)
        with pytest.raises(PermissionDenied):
            download_dicom(user=site.admin, result=result, reason="Commissioning")
        with pytest.raises(InputError, match="Give a reason"):
            download_dicom(user=site.reviewer, result=result, reason="  ")
        for name in result.dicom_files:
            with pytest.raises(Http404):
                download_file(user=site.reviewer, result=result, name=name)
        assert marks(downloaded(site.reviewer, result, "Commissioning")) == {"UNREVIEWED"}
    events = Event.objects.filter(kind="exported")
    assert {event.details["export_sha256"] for event in events} == {export.sha256 for export in Export.objects.all()}
    assert (events.count(), list(integrity.record_problems())) == (3, [])
    Export.objects.update(reason="Something else")
    assert len(list(integrity.record_problems())) == 3


def test_accepted_objects_are_unmarked_valid_and_the_same_every_time(site, results, program):
    for result in results:
        before = {dataset.SOPInstanceUID for dataset in downloaded(site.reviewer, result, "A first look")}
        rule(site, result, "accepted")
        datasets, paths = downloaded(site.uploader, result), accepted_dicom_files(result)
        assert marks(datasets) == {""}
        assert before.isdisjoint(dataset.SOPInstanceUID for dataset in datasets)
        assert datasets == [pydicom.dcmread(path) for path in paths]
        assert [dciodvfy_errors(program, path) for path in paths] == [[]] * len(paths)
        contents = [path.read_bytes() for path in paths]
        shutil.rmtree(storage.folder("exports"))
        assert [path.read_bytes() for path in accepted_dicom_files(result)] == contents
    approved = pydicom.dcmread(accepted_dicom_files(results[1])[1])
    assert (approved.ApprovalStatus, approved.ReviewerName) == ("APPROVED", "reviewer")


def test_a_derived_result_stands_and_falls_with_its_registration(site, results):
    source, *derived = results
    with pytest.raises(InputError, match="must be accepted first"):
        rule(site, derived[0], "accepted")
    for result in results:
        rule(site, result, "accepted")
    rule(site, source, "rejected")
    assert [list_derivations(site.auditor, state=state).count() for state in ("accepted", "unaccepted")] == [0, 2]
    for result in derived:
        with pytest.raises(InputError, match="came through has been rejected"):
            accepted_dicom_files(result)
        with pytest.raises(PermissionDenied):
            download_dicom(user=site.uploader, result=result)
        assert marks(downloaded(site.reviewer, result, "For the incident report")) == {"UNACCEPTED"}
    assert downloaded(site.reviewer, derived[0], "Again")[1].ApprovalStatus == "UNAPPROVED"
    rule(site, source, "accepted")
    assert all(map(accepted_dicom_files, derived))
    derived[0].sources.clear()
    assert "came through were changed" in next(integrity.record_problems())


def test_a_result_leaves_only_for_a_permitted_use_and_says_so(site, results):
    source, contours, dose = results
    rule(site, source, "accepted", permitted_uses=["contouring"])
    assert [one.kind for one in list_waiting(site.reviewer)] == ["propagation"]
    with pytest.raises(InputError, match="not permitted for dose"):
        accepted_dicom_files(source, "dose")
    with pytest.raises(PermissionDenied, match="not permitted for dose"):
        download_dicom(user=site.uploader, result=source, use="dose")
    assert "-unaccepted-" in download_dicom(user=site.reviewer, result=source, use="dose", reason="A trial").filename
    assert downloaded(site.uploader, source)[0].SeriesDescription.startswith("FOR CONTOURING ONLY")
    assert (
        "accepted-for-contouring"
        in download_file(user=site.uploader, result=source, name=source.plain_files[0]).filename
    )
    with pytest.raises(InputError, match="not permitted for dose"):
        rule(site, dose, "accepted")
    rule(site, contours, "accepted")
    assert accepted_dicom_files(contours)
    rule(site, source, "accepted", level=3)
    assert site.uploader.notices.filter(job=source.job).latest("created_at").kind == "narrowed"
    for result, why in ((source, "visual comparison only"), (contours, "is not accepted for this")):
        with pytest.raises(InputError, match=why):
            accepted_dicom_files(result)
    assert list(integrity.record_problems()) == []


def test_only_accepted_structures_leave_and_they_leave_unchanged(site, results, program):
    source, contours, _ = results
    rule(site, source, "accepted")
    for chosen, why in (([], "at least one"), (["Liver"], "not one of")):
        with pytest.raises(InputError, match=why):
            rule(site, contours, "accepted", accepted_parts=chosen)
    rule(site, contours, "accepted", accepted_parts=["Core"])
    paths = accepted_dicom_files(contours)
    assert [dciodvfy_errors(program, path) for path in paths] == [[], []]
    whole, part = (highdicom.seg.segread(path) for path in (contours.folder / "segmentation.dcm", paths[0]))
    assert [(one.SegmentNumber, one.SegmentLabel) for one in part.SegmentSequence] == [(1, "Core")]
    slices = [uids[2] for uids in whole.get_source_image_uids()]
    masks = [one.get_pixels_by_source_instance(slices, assert_missing_frames_are_empty=True) for one in (whole, part)]
    assert masks[1].any()
    np.testing.assert_array_equal(masks[1], masks[0][..., 1:])
    whole, part = map(pydicom.dcmread, (contours.folder / "structures.dcm", paths[1]))
    for keyword in ("StructureSetROISequence", "ROIContourSequence", "RTROIObservationsSequence"):
        assert list(part[keyword]) == list(whole[keyword])[1:]


def test_a_withdrawal_flags_what_was_derived_and_lists_every_copy(site, results):
    source, contours, _ = results
    for result in (source, contours):
        rule(site, result, "accepted")
    downloaded(site.uploader, contours)
    download_file(user=site.admin, result=source, name=source.plain_files[0]).file_to_stream.close()
    rule(site, source, "withdrawn")
    assert [one.state for one in list_derivations(site.auditor)] == ["unaccepted"] * 2
    assert not list_waiting(site.reviewer)
    assert [(copy.kind, copy.what, copy.user, copy.left_as) for copy in list_copies(site.auditor, source)] == [
        ("registration", source.plain_files[0], "admin", "accepted"),
        ("propagation", "DICOM", "uploader", "accepted"),
    ]
    assert [notice.kind for notice in site.admin.notices.filter(job=source.job)] == ["withdrawn"]
    assert site.uploader.notices.filter(job=contours.job, kind="unaccepted").exists()
    for result in (source, contours):
        with pytest.raises(InputError, match="Only an accepted result"):
            accepted_dicom_files(result)


def test_an_exported_dose_that_comes_back_is_not_taken_for_its_plans_own(site, tmp_path):
    scan = Scan.write(tmp_path / "ct")
    site.upload(scan.folder, structures := scan.structures(), plan := scan.plan(structures), dose := scan.dose(plan))
    request = request_accumulation(
        user=site.uploader, target=scan.volume, doses=[DoseChoice(staged(dose), None, 5, [1])]
    )
    downloaded(site.reviewer, finished(request).result, "A check")[0].save_as(path := tmp_path / "back.dcm")
    site.upload(path)
    assert (staged(path).label.split()[0], staged(path).fractions) == ("UNREVIEWED", None)
    with pytest.raises(InputError, match="counted twice"):
        request_accumulation(
            user=site.uploader, target=scan.volume, doses=[*map(DoseChoice, map(staged, (dose, path)))]
        )


def test_a_stored_object_that_was_changed_does_not_leave(site, tmp_path):
    result = registered(site, *two_scans(tmp_path)).result
    rule(site, result, "accepted")
    [issued] = accepted_dicom_files(result)
    issued.write_bytes(issued.read_bytes() + b"\0\0")
    with pytest.raises(InputError, match="damaged"):
        accepted_dicom_files(result)
    assert list(integrity.Check().problems()) == [f"The file {issued.relative_to(storage.folder())} was changed."]
    issued.with_name("sha256.json").write_text("[1")
    assert "is not a list of checksums" in next(integrity.Check().problems())
    shutil.rmtree(storage.folder("exports"))
    with (result.folder / "registration.dcm").open("ab") as file:
        file.write(b"\0\0")
    with pytest.raises(InputError, match="damaged"):
        accepted_dicom_files(result)
