from isowarp_platform.jobs.models import Job
from isowarp_platform.results.models import Result
from isowarp_platform.reviews.services import set_policy
from isowarp_platform.worklist import list_result_jobs, list_waiting, next_case
from tests.support.deciding import rule
from tests.support.reviewable import add_patient, add_queued, finish


def test_the_next_case_goes_round_the_list_and_skips_what_the_reviewer_cannot_sign(site):
    verdicts = {"A": "pass", "B": "fail", "Own": "fail", "C": "review", "Signed": "pass", "D": "fail"}
    cases = {}
    for name, verdict in verdicts.items():
        key = finish(add_queued(site, add_patient(site, name, ""))).result.id
        Result.objects.filter(id=key).update(proposed_verdict=verdict)
        cases[name] = Result.objects.get(id=key)
    Job.objects.filter(id=cases["Own"].job_id).update(requested_by=site.reviewer)
    Job.objects.filter(id=cases["C"].job_id).update(requested_by=None)
    set_policy(user=None, department=site.department, self_review=False, second_signature="always")
    rule(site, cases["Signed"], "accepted")

    def walk(**filters):
        case = None
        return "".join((case := next_case(site.reviewer, case, **filters)).patient.name for _ in range(5))

    assert (walk(), walk(order="verdict"), walk(verdict="fail")) == ("ABCDA", "BDCAB", "BDBDB")
    assert (list_waiting(site.auditor).count(), next_case(site.auditor, None)) == (6, None)
    found = list_result_jobs(site.auditor, state="awaiting_second", verdict="pass", search="sign")
    assert list(found) == [cases["Signed"].job]
