"""The web server and its workers, as one supervised group of processes."""

import ipaddress
import socket
from contextlib import nullcontext
from typing import Any

from django.conf import settings
from django.urls import reverse
from waitress.server import create_server

from isowarp.io.limits import MAX_FILE_BYTES
from isowarp_cli.listening import cannot_listen, taking_in
from isowarp_cli.supervising import supervising
from isowarp_platform import storage
from isowarp_platform.accounts.models import User
from isowarp_platform.jobs.broker import STANDING
from isowarp_platform.patients.services import CHUNK_BYTES
from isowarp_platform.wsgi import application


def serve(host: str, port: int, *, workers: bool, dicom_address: tuple[str, int] | None = None) -> None:
    listener = _listen(host, port)
    address, port = listener.getsockname()[:2]
    name = "localhost" if ipaddress.ip_address(address).is_unspecified else f"[{host}]" if ":" in host else host
    settings.ALLOWED_HOSTS.append(name)
    behind_proxy: dict[str, Any] = {
        "url_scheme": "https",
        "trusted_proxy": "127.0.0.1",
        "trusted_proxy_headers": "x-forwarded-for",
    }
    server = create_server(
        application,
        sockets=[listener],
        threads=8,
        ident="Isowarp",
        recv_bytes=CHUNK_BYTES,
        max_request_body_size=MAX_FILE_BYTES + CHUNK_BYTES,
        **(behind_proxy if settings.BEHIND_HTTPS_PROXY else {}),
    )
    with taking_in(dicom_address), supervising(STANDING) if workers else nullcontext():
        sign_in = reverse(settings.LOGIN_URL)
        if not ipaddress.ip_address(address).is_loopback and not settings.BEHIND_HTTPS_PROXY:
            print("Warning: other machines can reach this server without encryption; see docs/operations.md.")
        if not User.objects.exists():
            print("There are no users yet: `isowarp user NAME` creates an admin, and `isowarp demo` loads the demo.")
        print(f"Isowarp is running on the data in {storage.folder()}. Press Ctrl+C to stop it.")
        print(f"Sign in at http://{name}:{port}{sign_in}", flush=True)
        server.run()


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise cannot_listen(host, port, error) from None
