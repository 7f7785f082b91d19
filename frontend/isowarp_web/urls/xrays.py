"""X-ray alignment."""

from isowarp_web.routing import page
from isowarp_web.views import xrays

urlpatterns = [
    page("patients/<uuid:patient_id>/locate/", xrays.new_location, "new_location"),
    page("locations/<uuid:location_id>/", xrays.location, "location"),
    page("locations/<uuid:location_id>/layers/<str:layer>", xrays.layer, "location_layer"),
    page("locations/<uuid:location_id>/rerun/", xrays.rerun, "relocate"),
]
