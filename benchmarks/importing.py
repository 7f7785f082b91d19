"""Time a planning CT from its sending to its first slice in the viewer, against the real server.

python -m benchmarks.importing [--times 1 10] [--ways upload stow c-store]

`--times 10` stacks ten copies of the CT into one series. Each run has a new server and an empty data folder.
"""

import argparse
import os
import re
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pydicom
import requests

from benchmarks.cases import planning_ct

BROWSER_CONNECTIONS = 4


def stacked(ct: Path, times: int, folder: Path) -> list[Path]:
    slices = sorted(map(pydicom.dcmread, ct.iterdir()), key=lambda dataset: dataset.ImagePositionPatient[2])
    start_mm, next_mm = (float(dataset.ImagePositionPatient[2]) for dataset in slices[:2])
    folder.mkdir()
    for index, dataset in enumerate(slices * times):
        dataset.SOPInstanceUID, dataset.InstanceNumber = pydicom.uid.generate_uid(), index + 1
        dataset.ImagePositionPatient[2] = round(start_mm + index * (next_mm - start_mm), 3)
        dataset.save_as(folder / f"{index:05}.dcm", enforce_file_format=True)
    return sorted(folder.iterdir())


def by_upload(server, department: str, files: list[Path]) -> None:
    """As the upload page does: one request for each file."""
    path = "/uploads/" + server.api("admin", "POST", "/uploads", json={"department_id": department})["id"]

    def send(file: Path) -> None:
        server.api("admin", "POST", f"{path}/files", files={"file": file.read_bytes()})

    with ThreadPoolExecutor(BROWSER_CONNECTIONS) as pool:
        list(pool.map(send, files))
    server.api("admin", "POST", f"{path}/finish")


def by_stow(server, department: str, files: list[Path]) -> None:
    """All files in one request."""

    def body() -> Iterator[bytes]:
        for file in files:
            yield b"--isowarp-cut\r\nContent-Type: application/dicom\r\n\r\n%b\r\n" % file.read_bytes()
        yield b"--isowarp-cut--"

    headers = {
        "Authorization": f"Bearer {server.tokens['admin']}",
        "Content-Type": 'multipart/related; type="application/dicom"; boundary=isowarp-cut',
    }
    url = f"{server.url}/api/departments/{department}/dicomweb/studies"
    requests.post(url, body(), headers=headers, timeout=600).raise_for_status()


def by_c_store(server, department: str, files: list[Path]) -> None:
    """All files in one association from DCMTK's storescu, which lies beside its dcmdump."""
    caller = {"department_id": department, "name": "Scanner", "ae_title": "SCANNER", "address": "127.0.0.1"}
    server.api("admin", "POST", "/callers", json=caller)
    port = re.search(r"port (\d+)", server.log.read_text())[1]
    storescu = Path(shutil.which("dcmdump")).with_name("storescu")
    subprocess.run([storescu, "-aet", "SCANNER", "-aec", "ISOWARP", "127.0.0.1", port, *files], check=True)


WAYS = {"upload": by_upload, "stow": by_stow, "c-store": by_c_store}


def signed_in(server) -> requests.Session:
    session, url = requests.Session(), f"{server.url}/sign-in/"
    token = session.get(url).cookies["csrftoken"]
    session.post(url, {"username": "admin", "password": server.password, "csrfmiddlewaretoken": token})
    return session


def view_first_slice(server, session: requests.Session, slices: int) -> None:
    from tests.support.platform_server import wait_for

    upload = server.api("admin", "GET", "/uploads")["items"][0]["id"]
    job = wait_for(lambda: server.api("admin", "GET", f"/uploads/{upload}")["job"])
    server.wait_for_job(job["id"], "admin")
    (series,) = server.api("admin", "GET", f"/uploads/{upload}/report")["series"]
    (volume,) = series["volumes"]
    query = {"channels": "fixed", "axis": 0, "index": slices // 2}
    pixels = session.get(f"{server.url}/volumes/{volume['id']}/slice/", params=query).content
    if volume["shape"] != [slices, 512, 512] or len(pixels) != 512 * 512 * 2:
        raise SystemExit("The volume is not the one that was sent.")


def measure(way: str, files: list[Path], template, folder: Path) -> None:
    from tests.support.platform_server import Server, wait_for

    shutil.copytree(template.data, folder)
    os.sync()  # Otherwise the server's own writes would wait behind those of the preparation.
    with Server(folder, folder / "serve.log", template.tokens, ("--dicom-port", "0")) as server:
        web, session = psutil.Process(server.process.pid), signed_in(server)
        wait_for(lambda: len(web.children()) == 2 and all(child.cpu_percent(0.3) < 20 for child in web.children()))
        department = server.api("admin", "GET", "/departments")["items"][0]["id"]
        resident, done = [web.memory_info().rss], threading.Event()

        def watch() -> None:
            while not done.wait(0.02):
                resident.append(web.memory_info().rss)

        threading.Thread(target=watch, daemon=True).start()
        start = time.perf_counter()
        WAYS[way](server, department, files)
        sent = time.perf_counter()
        view_first_slice(server, session, len(files))
        viewable = time.perf_counter()
        done.set()
    shutil.rmtree(folder)
    print(
        f"{way}, {len(files)} slices: sent in {sent - start:.1f} s, viewable {viewable - sent:.1f} s later; "
        f"web process {resident[0] / 2**20:.0f} MiB before, {max(resident) / 2**20:.0f} MiB at most",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--times", type=int, nargs="+", default=[1, 10])
    parser.add_argument("--ways", choices=WAYS, nargs="+", default=list(WAYS))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        os.environ.update(ISOWARP_DATA=str(scratch / "own"), ISOWARP_WARM_UP="0")
        from isowarp_platform.startup import configure

        configure()
        from tests.support.platform_server import Server

        template, ct = Server.create(scratch), planning_ct(scratch)
        for times in arguments.times:
            files = stacked(ct, times, scratch / f"times-{times}")
            for way in arguments.ways:
                measure(way, files, template, scratch / "run")


if __name__ == "__main__":
    main()
