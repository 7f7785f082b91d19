"""Sendings, and DICOM callers and destinations."""

from isowarp_web.routing import page
from isowarp_web.views import network

urlpatterns = [
    page("sendings/", network.sendings, "sendings"),
    page("network/", network.network, "network"),
    page("callers/new/", network.new_caller, "new_caller"),
    page("callers/<uuid:caller_id>/", network.caller, "caller"),
    page("callers/<uuid:caller_id>/remove/", network.remove_caller, "remove_caller"),
    page("destinations/new/", network.new_destination, "new_destination"),
    page("destinations/<uuid:destination_id>/", network.destination, "destination"),
    page("destinations/<uuid:destination_id>/remove/", network.remove_destination, "remove_destination"),
    page("destinations/<uuid:destination_id>/check/", network.check_destination, "check_destination"),
]
