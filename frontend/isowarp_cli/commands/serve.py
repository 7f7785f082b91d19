from typing import Annotated

import typer

from isowarp.errors import InputError
from isowarp_cli.platform_options import DEFAULT_PORT, LOOPBACK, Host, Port, open_database


def command(
    host: Host = LOOPBACK,
    port: Port = DEFAULT_PORT,
    workers: Annotated[bool, typer.Option(help="Turn off if `isowarp worker` runs separately.")] = True,
    processes: Annotated[
        int,
        typer.Option(min=1, max=64, envvar="ISOWARP_WEB_PROCESSES", help="Web processes; each can use one core."),
    ] = 1,
    threads: Annotated[
        int,
        typer.Option(min=2, max=256, envvar="ISOWARP_WEB_THREADS", help="Requests that each process works on at once."),
    ] = 16,
    dicom_port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="Also receive DICOM by C-STORE on this port, such as 11112.")
    ] = None,
    dicom_host: Annotated[
        str | None, typer.Option(help="The address for --dicom-port; by default reachable only from this machine.")
    ] = None,
    socket: Annotated[int | None, typer.Option(hidden=True)] = None,
    parent_pid: Annotated[int, typer.Option(hidden=True)] = 0,
) -> None:
    """Start the web server and its workers."""
    if dicom_host and dicom_port is None:
        raise InputError("--dicom-host needs --dicom-port.")
    open_database()
    from isowarp_cli.serving import serve, serve_beside

    if socket is not None:
        serve_beside(parent_pid, socket, host, threads=threads)
        return
    dicom_address = None if dicom_port is None else (dicom_host or LOOPBACK, dicom_port)
    serve(host, port, processes=processes, threads=threads, workers=workers, dicom_address=dicom_address)
