from isowarp_web.routing import page
from isowarp_web.views import tolerances

urlpatterns = [
    page("tolerances/", tolerances.tolerances, "tolerances"),
    page("departments/<uuid:department_id>/tolerances/", tolerances.department_tolerances, "department_tolerances"),
]
