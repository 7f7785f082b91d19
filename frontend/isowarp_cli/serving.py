"""The web server and its workers, as one supervised group of processes.

Waitress takes in a whole request before a thread sees it, so a slow upload holds no thread, and the chunked bodies
that STOW-RS clients send reach Django with a length. Further processes accept from the first one's socket.
"""

import gc
import ipaddress
import os
import socket
from contextlib import ExitStack
from pathlib import Path
from typing import cast

from django.apps import apps
from django.conf import settings
from django.template.loader import get_template
from django.urls import reverse
from waitress.server import BaseWSGIServer, create_server

from isowarp.io.limits import MAX_FILE_BYTES
from isowarp_cli.listening import cannot_listen, set_up_process, taking_in
from isowarp_cli.spooling import Channel
from isowarp_cli.supervising import kept_running, supervising
from isowarp_platform import storage
from isowarp_platform.accounts.models import User
from isowarp_platform.monitoring.counting import shared_counters
from isowarp_platform.patients.services import CHUNK_BYTES
from isowarp_platform.repeating import repeating
from isowarp_platform.wsgi import application

MOST_CONNECTIONS = 500
"""For each process. A browser keeps up to six open, and a new one waits while the limit is reached."""


def serve(
    host: str, port: int, *, processes: int, threads: int, workers: bool, dicom_address: tuple[str, int] | None = None
) -> None:
    listener = _listen(host, port)
    server = _server(listener, host, threads)
    sibling = ["serve", "--host", host, "--threads", str(threads), "--socket", str(listener.fileno())]
    with ExitStack() as stack:
        stack.enter_context(shared_counters())
        stack.enter_context(taking_in(dicom_address))
        for _ in range(processes - 1):
            stack.enter_context(kept_running(sibling, pass_fds=[listener.fileno()]))
        if workers:
            stack.enter_context(supervising())
        _announce(listener, host)
        server.run()


def serve_beside(parent_pid: int, descriptor: int, host: str, *, threads: int) -> None:
    """Answer on the socket of the process that started this one, for as long as that lives."""

    def leave_if_orphaned() -> None:
        if os.getppid() != parent_pid:
            os._exit(1)

    set_up_process()
    with repeating(leave_if_orphaned, every_s=0.5):
        _server(socket.socket(fileno=descriptor), host, threads).run()


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise cannot_listen(host, port, error) from None


def _server(listener: socket.socket, host: str, threads: int) -> BaseWSGIServer:
    settings.ALLOWED_HOSTS.append(_name(listener, host))
    _load_pages()
    gc.freeze()  # A full collection would go through all that has been imported, and stall every thread meanwhile.
    gc.set_threshold(5_000)  # At Python 3.11's 700, drawing one list starts dozens of collections.
    created = create_server(
        application,
        sockets=[listener],
        threads=threads,
        ident="Isowarp",
        connection_limit=MOST_CONNECTIONS,
        asyncore_use_poll=True,
        recv_bytes=CHUNK_BYTES,
        max_request_body_size=MAX_FILE_BYTES + CHUNK_BYTES,
        clear_untrusted_proxy_headers=False,  # `isowarp_platform.proxies` decides whom to believe.
    )
    server = cast(BaseWSGIServer, created)  # It has one socket.
    server.channel_class = Channel
    return server


def _load_pages() -> None:
    """Every view and template, which each process's first requests would otherwise wait for."""
    reverse(settings.LOGIN_URL)
    templates = Path(apps.get_app_config("isowarp_web").path, "templates")
    for path in templates.rglob("*.html"):
        get_template(path.relative_to(templates).as_posix())


def _name(listener: socket.socket, host: str) -> str:
    if ipaddress.ip_address(listener.getsockname()[0]).is_unspecified:
        return "localhost"
    return f"[{host}]" if ":" in host else host


def _announce(listener: socket.socket, host: str) -> None:
    address, port = listener.getsockname()[:2]
    url = f"http://{_name(listener, host)}:{port}"
    if not ipaddress.ip_address(address).is_loopback and not settings.BEHIND_HTTPS_PROXY:
        print("Warning: other machines can reach this server without encryption; see docs/deployment.md.")
    if not User.objects.exists():
        print("There are no users yet: `isowarp user NAME` creates an admin, and `isowarp demo` loads the demo.")
    print(f"Isowarp is running on the data in {storage.folder()}. Press Ctrl+C to stop it.")
    if settings.BEHIND_HTTPS_PROXY:
        print(f"Waiting for the HTTPS proxy at {url}", flush=True)
    else:
        print(f"Sign in at {url}{reverse(settings.LOGIN_URL)}", flush=True)
