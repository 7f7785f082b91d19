"""Protocols, and what they started."""

from isowarp_web.routing import page
from isowarp_web.views import protocols

urlpatterns = [
    page("protocols/", protocols.protocols, "protocols"),
    page("protocols/new/", protocols.edit_protocol, "new_protocol"),
    page("protocols/<uuid:protocol_id>/", protocols.edit_protocol, "protocol"),
    page("protocols/<uuid:protocol_id>/remove/", protocols.remove_protocol, "remove_protocol"),
    page("protocol-runs/<uuid:run_id>/retry/", protocols.retry_run, "retry_run"),
    page("protocol-runs/<uuid:run_id>/dismiss/", protocols.dismiss_run, "dismiss_run"),
]
