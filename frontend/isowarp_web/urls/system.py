"""Workers, devices and queues."""

from isowarp_web.routing import page
from isowarp_web.views import system

urlpatterns = [page("system/", system.system, "system")]
