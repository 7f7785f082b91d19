import pytest

from isowarp import InputError, load_motion_model
from isowarp.io.models import WEIGHTS_FILE, CheckpointFile
from isowarp.motion import network
from isowarp.settings.motion import MotionTraining
from isowarp_platform.accounts.erasing import erase_patient
from isowarp_platform.accounts.models import Erasure
from isowarp_platform.jobs.attempts import claim
from isowarp_platform.jobs.services import retry_job
from isowarp_platform.learning import integrity
from isowarp_platform.learning.models import ModelVersion
from isowarp_platform.learning.services import decide_model, request_training
from isowarp_platform.motion.services import request_tracking
from isowarp_platform.results.models import Result
from isowarp_platform.results.services import download_name, publish_result
from isowarp_platform.reviews.integrity import problems as review_problems
from tests.support.cine import TINY_NETWORK
from tests.support.deciding import rule
from tests.support.jobs import tend
from tests.support.platform import run_queued_jobs
from tests.support.platform_motion import stage_small_cine, trained_model


@pytest.fixture
def cines(site):
    return [stage_small_cine(site, patient_id) for patient_id in "ABC"]


def test_a_model_serves_other_patients_only_while_it_is_approved(site, cines):
    model = trained_model(site, cines[:1], cines[1:2])

    def use(frames):
        return request_tracking(user=site.uploader, reference=frames[0], model=model)

    use(cines[0])
    with pytest.raises(InputError, match="must approve"):
        use(cines[2])
    decide_model(user=site.reviewer, model=model, verdict="approved")
    waiting = use(cines[2]).job
    decide_model(user=site.reviewer, model=model, verdict="refused", comment="Worse than the default.")
    run_queued_jobs()
    waiting.refresh_from_db()
    assert (waiting.state, waiting.message) == ("failed", "A reviewer has refused the model.")
    assert list(integrity.problems()) == []
    model.decisions.filter(verdict="refused").delete()
    assert "differ from what the audit trail recorded" in next(integrity.problems())


def test_an_approval_needs_another_reviewer_a_validation_or_a_reason_and_whole_weights(site, cines):
    own, model = trained_model(site, cines[:1], user=site.reviewer), trained_model(site, cines[:1])
    assert (own.version, model.version) == (1, 2)
    with pytest.raises(InputError, match="another reviewer"):
        decide_model(user=site.reviewer, model=own, verdict="approved", comment="Mine.")
    with pytest.raises(InputError, match="not validated"):
        decide_model(user=site.reviewer, model=model, verdict="approved")
    (model.folder / WEIGHTS_FILE).write_bytes(b"other")
    with pytest.raises(InputError, match="damaged"):
        decide_model(user=site.reviewer, model=model, verdict="approved", comment="For research.")


@pytest.mark.embedded_only("Its time goes into the numerics.")
def test_a_training_job_stores_a_model_with_its_curves_and_leaves_no_checkpoint(site, cines, monkeypatch):
    monkeypatch.setitem(network.SIZES, "small", network.Size(*TINY_NETWORK))
    model = request_training(user=site.uploader, name="Tiny", settings=MotionTraining(steps=3), training=cines[:2])
    run_queued_jobs()
    model = ModelVersion.objects.get(id=model.id)
    assert (model.state, model.curves["step"], model.checkpoint_folder.exists()) == ("unreviewed", [1, 2, 3], False)
    assert load_motion_model(model.folder).card.parameters == model.card["parameters"]


def test_a_patient_cannot_both_train_and_validate(site, cines):
    with pytest.raises(InputError, match="cannot also validate"):
        trained_model(site, cines[:2], cines[1:])


def test_erasure_flags_a_trained_model_and_ends_a_training(site, cines, django_capture_on_commit_callbacks):
    trained = trained_model(site, cines[:2])
    waiting = request_training(user=site.uploader, name="Next", settings=MotionTraining(), training=cines[:2])
    waiting.checkpoint_folder.mkdir(parents=True)
    with django_capture_on_commit_callbacks(execute=True):
        erase_patient(user=site.admin, patient=cines[0][0].patient, ground="requested")
    trained, waiting = (ModelVersion.objects.get(id=model.id) for model in (trained, waiting))
    assert (trained.erased_patients, trained.samples.count(), (trained.folder / WEIGHTS_FILE).exists()) == (1, 1, True)
    assert (waiting.state, waiting.checkpoint_folder.exists()) == ("cancelled", False)
    retry_job(user=site.uploader, job=waiting.job)
    run_queued_jobs()
    waiting.job.refresh_from_db()
    assert "has been erased" in waiting.job.message


def test_only_checkpoints_that_a_training_can_resume_stay(site, cines):
    """No attempt cleans up here, as when its worker dies."""
    trained = trained_model(site, cines[1:2])
    stopped, running = (
        request_training(user=site.uploader, name="Next", settings=MotionTraining(), training=[cine])
        for cine in cines[:2]
    )
    claim(stopped.job_id), claim(running.job_id)
    erase_patient(user=site.admin, patient=cines[0][0].patient, ground="requested")
    Erasure.objects.all().delete()  # It was finished before the training kept its state.
    for model in (trained, stopped, running):
        CheckpointFile(model.checkpoint_folder, "settings").save({}, {"step": 1})
    tend()
    assert list(running.checkpoint_folder.parent.iterdir()) == [running.checkpoint_folder]


def test_an_accepted_tracking_does_not_leave_as_accepted_while_its_model_is_refused(site, cines):
    model = trained_model(site, cines[:1], cines[1:2])
    decide_model(user=site.reviewer, model=model, verdict="approved")
    attempt = claim(request_tracking(user=site.uploader, reference=cines[2][0], model=model).job_id)
    (folder := attempt.scratch / "result").mkdir(parents=True)
    stored = {"input_hashes": {"model": model.sha256}, "settings": {}, "measurements": [], "details": {}}
    rule(site, publish_result(attempt=attempt, folder=folder, status="succeeded", device="cpu", **stored), "accepted")

    decide_model(user=site.reviewer, model=model, verdict="refused", comment="It drifts.")
    result = Result.objects.get()
    assert "-unaccepted-" in download_name(result, "track.csv")
    assert "refused the model" in result.why_not_accepted
    with pytest.raises(InputError, match="refused the model"):
        rule(site, result, "accepted")
    assert list(review_problems()) == []
    decide_model(user=site.reviewer, model=model, verdict="approved")
    assert (Result.objects.get().why_not_accepted, list(review_problems())) == ("", [])
