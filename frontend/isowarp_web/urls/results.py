"""The worklist, notices, and results of every kind with their review."""

from isowarp_platform.api import api
from isowarp_web.routing import page
from isowarp_web.views import derivations, notices, policies, results, worklist

api.add_router("", "isowarp_web.report.api.router")
urlpatterns = [
    page("", worklist.worklist, "worklist"),
    page("next-case/", worklist.open_next, "first_case"),
    page("results/<uuid:result_id>/next-case/", worklist.open_next, "next_case"),
    page("jobs/<uuid:job_id>/", worklist.job, "job"),
    page("jobs/<uuid:job_id>/open/", worklist.open_job, "open_job"),
    page("jobs/<uuid:job_id>/cancel/", worklist.cancel, "cancel_job"),
    page("jobs/<uuid:job_id>/retry/", worklist.retry, "retry_job"),
    page("patients/<uuid:patient_id>/propagate/", derivations.new_propagation, "new_propagation"),
    page("patients/<uuid:patient_id>/accumulate/", derivations.new_accumulation, "new_accumulation"),
    page("derivations/<uuid:derivation_id>/", derivations.derivation, "derivation"),
    page("results/", results.results, "results"),
    page("results/<uuid:result_id>/files/<str:name>", results.download, "download"),
    page("results/<uuid:result_id>/dicom/", results.export, "export"),
    page("results/<uuid:result_id>/send/", results.send, "send"),
    page("results/<uuid:result_id>/report.pdf", results.report, "report"),
    page("results/<uuid:result_id>/whereabouts/", results.whereabouts, "whereabouts"),
    page("review-policy/", policies.policies, "policies"),
    page("departments/<uuid:department_id>/review-policy/", policies.change_policy, "change_policy"),
    page("notices/", notices.notices, "notices"),
    page("notices/bell/", notices.bell, "notice_bell"),
    page("notices/read/", notices.read_all, "read_notices"),
    page("notices/email/", notices.set_address, "notice_address"),
]
