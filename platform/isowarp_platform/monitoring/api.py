from ninja import Router

from isowarp_platform.monitoring import selectors
from isowarp_platform.rest import Request

router = Router(tags=["monitoring"])


@router.get("/system", response=selectors.SystemStatus)
def get_system(request: Request) -> selectors.SystemStatus:
    """Workers, devices and queues of the whole installation, for the admin of any department."""
    return selectors.get_system(request.auth)
