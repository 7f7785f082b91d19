"""The verdicts proposed for derived and motion results."""

from types import SimpleNamespace

import numpy as np
import pytest

from isowarp.errors import InputError
from isowarp.geometry import Image
from isowarp.geometry.dose import Dose
from isowarp.geometry.structures import Structure
from isowarp.geometry.tracing import trace
from isowarp.io import itk
from isowarp.measurement import Measurement
from isowarp_platform.derivations.services import DoseChoice, request_accumulation, request_propagation
from isowarp_platform.jobs.attempts import claim
from isowarp_platform.results.models import Proposal, Result
from isowarp_platform.results.services import publish_result
from isowarp_platform.reviews.services import decide
from isowarp_workers.derived_verdicts import MAP_FILES, propose_for_dose, propose_for_structures
from isowarp_workers.motion_verdicts import propose_for_tracking
from tests.support.platform_rt import GRID, Scan, finished, registered, staged, two_scans
from tests.support.reviewable import add_patient, add_queued

X_MM = GRID.points()[..., 0]
LEFT, RIGHT = (trace(name, side * X_MM > 20, GRID) for name, side in (("Left", 1), ("Right", -1)))


@pytest.fixture
def asked(site):
    return SimpleNamespace(patient=add_patient(site), accuracy_mm=None)


@pytest.fixture
def judged(site, asked):
    """A registration's result, whose error is 1 mm on the patient's right and `left_mm` on the left."""

    def publish(verdict="pass", left_mm=1.0, verified=True, files=MAP_FILES):
        attempt, error = claim(add_queued(site, asked.patient).job_id), np.where(X_MM > 0, left_mm, 1).astype("f4")
        attempt.scratch.mkdir(parents=True)
        for name, voxels in zip(files, (error, np.where((X_MM < 0) | verified, error, np.inf)), strict=False):
            itk.write_array(voxels, GRID, attempt.scratch / name)
        empty = {"input_hashes": {}, "settings": {}, "measurements": [], "details": {}, "device": "cpu"}
        proposal = Proposal(verdict, ["Its reason."]) if verdict else None
        return publish_result(attempt=attempt, folder=attempt.scratch, status="succeeded", proposal=proposal, **empty)

    return publish


def test_structures_are_never_proposed_as_better_than_their_registration(asked, judged):
    for verdict in ("pass", "review", "fail"):
        assert propose_for_structures(asked, judged(verdict), [LEFT]).proposal.verdict == verdict


def test_a_registration_that_passed_elsewhere_does_not_pass_a_structure_where_it_is_wrong(asked, judged):
    source = judged(left_mm=5)
    assert propose_for_structures(asked, source, [RIGHT]).proposal.verdict == "pass"
    proposal = propose_for_structures(asked, source, [RIGHT, LEFT]).proposal
    assert (proposal.verdict, proposal.error_mm) == ("review", 5)
    assert proposal.reasons[0] == "Estimated error, Left: 5 mm, over the limit of 3 mm."
    source.accuracy_mm = 0.5
    assert propose_for_structures(asked, source, [RIGHT]).proposal.verdict == "review"


def test_a_mean_within_tolerance_does_not_hide_a_part_that_is_far_off(asked, judged):
    proposal = propose_for_structures(asked, judged(left_mm=np.where(X_MM > 45, 15, 1)), [LEFT]).proposal
    assert (proposal.verdict, proposal.error_mm) == ("review", pytest.approx((15 + 8) / 9))
    assert proposal.reasons[0] == "Beyond the local limit, Left: 11.1%, over the limit of 5%."


def test_missing_evidence_never_passes(asked, judged):
    cut, point = Structure("Cut", RIGHT.slabs, note="It is cut."), Structure("Point", points_mm=np.zeros((1, 3)))
    cases = [(judged("", files=()), LEFT), (judged(verified=False), LEFT), (judged(), cut), (judged(), point)]
    assert {propose_for_structures(asked, source, [one]).proposal.verdict for source, one in cases} == {"review"}


def test_a_dose_is_judged_where_it_is_high_by_the_worst_of_its_registrations(asked, judged):
    sources = {judged(): "The first", judged(left_mm=4): "The second"}
    on_left, on_right = (Dose(Image(np.maximum(side * X_MM, 0), GRID)) for side in (1, -1))
    assert propose_for_dose(asked, sources, on_right, {}, []).proposal.verdict == "pass"
    proposal = propose_for_dose(asked, sources, on_left, {}, []).proposal
    assert (proposal.verdict, proposal.error_mm) == ("review", 4)


def test_a_dose_that_is_not_warped_passes_unless_a_structure_reaches_beyond_it(site, tmp_path):
    scan = Scan.write(tmp_path / "ct")
    site.upload(scan.folder, scan.structures(), whole := scan.dose(), half := scan.dose(box=np.s_[:, :, 16:]))
    chosen = {"user": site.uploader, "target": scan.volume, "structures": [scan.structure()]}
    passed, doubted = (finished(request_accumulation(doses=[DoseChoice(staged(d))], **chosen)) for d in (whole, half))
    assert (passed.result.proposed_verdict, doubted.result.proposed_verdict) == ("pass", "review")
    assert doubted.result.proposal_reasons[0].startswith("Ball: the dose is unknown in")


def test_accepting_structures_from_a_failing_registration_needs_a_reason(site, tmp_path):
    fixed, moving = two_scans(tmp_path)
    registration = registered(site, fixed, moving)
    Result.objects.update(proposed_verdict="fail")
    decide(user=site.reviewer, result=Result.objects.get(), verdict="accepted", override_reason="The ball matches.")
    request = request_propagation(user=site.uploader, registration=registration, structures=[moving.structure()])
    with pytest.raises(InputError, match="give your reason"):
        decide(user=site.reviewer, result=finished(request).result, verdict="accepted")


@pytest.mark.parametrize(
    ("figures", "is_cine", "verdict"),
    [
        ({}, False, "pass"),
        ({}, True, "review"),
        ({"forecast_error": None}, False, "review"),
        ({"forecast_error": 3.5}, False, "review"),
        ({"forecast_error": 6.5}, False, "fail"),
        ({"band_coverage": 70}, False, "review"),
        ({"unexplained": 20}, True, "fail"),
    ],
)
def test_tracking_is_held_to_the_tolerances(asked, figures, is_cine, verdict):
    found = [
        Measurement(name, name, "not_applicable" if value is None else "measured", value)
        for name, value in ({"forecast_error": 1.0, "band_coverage": 90} | figures).items()
    ]
    assert propose_for_tracking(asked, found, is_cine=is_cine).proposal.verdict == verdict
