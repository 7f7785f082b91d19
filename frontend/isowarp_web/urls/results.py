"""The worklist, and results of every kind."""

from isowarp_web.routing import page
from isowarp_web.views import derivations, results, worklist

urlpatterns = [
    page("", worklist.worklist, "worklist"),
    page("jobs/<uuid:job_id>/cancel/", worklist.cancel, "cancel_job"),
    page("jobs/<uuid:job_id>/retry/", worklist.retry, "retry_job"),
    page("patients/<uuid:patient_id>/propagate/", derivations.new_propagation, "new_propagation"),
    page("patients/<uuid:patient_id>/accumulate/", derivations.new_accumulation, "new_accumulation"),
    page("derivations/<uuid:derivation_id>/", derivations.derivation, "derivation"),
    page("results/", results.results, "results"),
    page("results/<uuid:result_id>/files/<str:name>", results.download, "download"),
    page("results/<uuid:result_id>/dicom/", results.export, "export"),
    page("results/<uuid:result_id>/send/", results.send, "send"),
]
