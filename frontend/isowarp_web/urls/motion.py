"""Motion, and trained models."""

from isowarp_web.routing import page
from isowarp_web.views import models, motion

PATIENT = "patients/<uuid:patient_id>/"

urlpatterns = [
    page(f"{PATIENT}trackings/new/", motion.new_tracking, "new_tracking"),
    page(f"{PATIENT}traces/new/", motion.new_trace, "new_trace"),
    page(f"{PATIENT}breathing-models/new/", motion.new_breathing, "new_breathing"),
    page("trackings/<uuid:tracking_id>/", motion.tracking, "tracking"),
    page("breathing-models/<uuid:breathing_id>/", motion.breathing, "breathing"),
    page("results/<uuid:result_id>/cine/<str:cine_file>", motion.cine_file, "cine_file"),
    page("models/", models.models, "models"),
    page("models/new/", models.new_model, "new_model"),
    page("models/<uuid:model_id>/", models.model, "model"),
    page("models/<uuid:model_id>/decide/", models.decide, "decide_model"),
]
