"""Every address the server answers, one module for each area.

Addresses hold only opaque IDs, and all but sign-in need a session.
"""

import pkgutil
from importlib import import_module

from django.urls import path

from isowarp_platform.api import api
from isowarp_web.views import charts

areas = [import_module(module.name) for module in pkgutil.iter_modules(__path__, f"{__name__}.")]
handler500 = "isowarp_web.views.system.server_error"
urlpatterns = [
    *(pattern for area in areas for pattern in area.urlpatterns),
    path("plotly.min.js", charts.plotly_script, name="plotly_script"),
    path("api/", api.urls),
]
