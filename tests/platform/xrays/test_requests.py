from dataclasses import replace

import pytest

from isowarp import InputError
from isowarp_platform.accounts.erasing import Ground, erase_patient
from isowarp_platform.patients.models import Instance, Outcome
from isowarp_platform.xrays.models import Location, View
from isowarp_platform.xrays.selectors import list_xrays
from isowarp_platform.xrays.services import request_location, request_rerun
from isowarp_web.forms.xrays import LocationForm
from tests.support.platform_data import volumes_of, write_scan
from tests.support.xrays import SOMEONE, write_rt_image

CAMERA = [[1000, 0, 32, 5], [0, 1000, 24, 7], [0, 0, 1, 900]]


@pytest.fixture
def ct(site, tmp_path):
    (volume,) = volumes_of(site.upload(*write_scan(tmp_path, patient_id=SOMEONE.patient_id, name=SOMEONE.patient_name)))
    return volume


@pytest.fixture
def add_xray(site, tmp_path, ct):
    def add(**values):
        upload = site.upload(
            write_rt_image(tmp_path / "x.dcm", **{"FrameOfReferenceUID": ct.frame_of_reference} | values)
        )
        assert upload.files.get().outcome == Outcome.TAKEN
        return list_xrays(site.uploader).get(sha256=upload.files.get().sha256)

    return add


def test_an_xray_is_listed_by_its_direction_for_its_own_department_only(site, ct, add_xray):
    xray = add_xray(GantryAngle=269.99, AcquisitionDate="20190611", ContentTime="093005")
    assert xray.label == "RTIMAGE · gantry 270°, 2019-06-11, 09:30"
    assert xray.series.notes == []
    assert not list_xrays(site.outsider)


def test_an_xray_that_was_archived_without_a_description_can_be_used(site, ct, add_xray):
    xray = add_xray()
    Instance.objects.filter(id=xray.id).update(header={k: v for k, v in xray.header.items() if k != "view"})
    (xray,) = list_xrays(site.uploader)
    assert xray.label == "RTIMAGE · image 1"
    assert request_location(user=site.uploader, ct=ct, xrays=[xray], accuracy_mm=1).settings["tolerance_mm"] == 1


def test_what_cannot_work_is_refused_before_it_is_queued(site, ct, add_xray):
    good, bare = add_xray(), add_xray(RTImageSID=None)
    for options, cause in (
        ({"xrays": []}, "between 1 and 16"),
        ({"xrays": [good, good]}, "twice"),
        ({"xrays": [good, bare]}, "X-ray 2: .* RT Image SID"),
        ({"xrays": [good, add_xray(SeriesDate="20200101")]}, "different days"),
        ({"xrays": [add_xray(source=replace(SOMEONE, patient_id="2", study_uid="1.5"))]}, "different patients"),
        ({"xrays": [good, add_xray(ImageType=["DERIVED", "SECONDARY", "DRR"])]}, "X-ray 2: It is a DRR"),
        ({"xrays": [good], "settings": {"search_mm": 999}}, "search_mm"),
        ({"xrays": [good], "patient_position": "upright"}, "patient position"),
        ({"xrays": [good], "cameras": [CAMERA, CAMERA]}, "one camera for each"),
    ):
        with pytest.raises(InputError, match=cause):
            request_location(user=site.uploader, ct=ct, **options)
    assert not Location.objects.exists()
    stated = request_location(user=site.uploader, ct=ct, xrays=[bare], stated=["RTImageSID=1500"])
    assert Location.objects.get(id=stated.id).stated == ["RTImageSID=1500"]
    queued = request_location(user=site.uploader, ct=ct, xrays=[bare], cameras=[CAMERA])
    with pytest.raises(InputError, match="no result yet"):
        request_rerun(user=site.uploader, location=queued, nudge=[0] * 6)


@pytest.mark.parametrize("typed", ["1.5 -2 3", "1,5 -2 3", "(1.5, −2, 3)", "1.5,-2,3", "1,5;-2;3", "1,5,-2,3", "a b c"])
def test_an_isocentre_is_read_as_people_type_it(site, ct, rf, typed):
    request = rf.post("/", {"ct": ct.id, "isocentre": typed})
    request.user = site.uploader
    form = LocationForm(request, ct.patient)
    assert form.is_valid() == (typed not in ("1,5,-2,3", "a b c"))
    assert form.cleaned_data.get("isocentre", [1.5, -2, 3]) == [1.5, -2, 3]


def test_erasing_the_patient_takes_their_requests_and_reruns(site, ct, add_xray):
    xrays = [add_xray()]
    first = request_location(user=site.uploader, ct=ct, xrays=xrays)
    request_location(user=site.uploader, ct=ct, xrays=xrays, previous=first)
    erase_patient(user=site.admin, patient=ct.patient, ground=Ground.values[0])
    assert [model.objects.count() for model in (Location, View, Instance)] == [0, 0, 0]
