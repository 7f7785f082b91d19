"""The time to get ready for a new patient, and the time for each frame, in the library and through the API.

python -m benchmarks.tracking_speed [library api]

Each frame's time includes its dense field, the moved contours, and the same again for the forecast. An empty
ISOWARP_DATA makes it include compiling.
"""

import sys
import time
from base64 import b64encode
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import requests

import isowarp
from benchmarks.cases import PUBLIC_DATA
from isowarp.settings.motion import Tracking

STARTUP = 181
CINE = isowarp.read_cine(PUBLIC_DATA / "cine" / "liver-II29.nii.gz")
TARGET = (np.linalg.norm(np.indices(CINE.grid.shape)[1:].T - (95, 72), axis=-1).T < 12).astype(np.uint8)


def show(name: str, seconds: list[float]) -> None:
    print("{}: median {:.1f} ms, 99th percentile {:.1f} ms".format(name, *1000 * np.percentile(seconds, (50, 99))))


def library() -> None:
    for name, settings in (("Frozen", Tracking(online=False)), ("Updating at every frame", Tracking(update_ms=0))):
        tracker = isowarp.Tracker(CINE.part(slice(STARTUP)), isowarp.Image(TARGET, CINE.grid), settings=settings)
        print(f"Ready in {tracker.ready_s:.1f} s")
        seconds, processor = [], time.process_time()
        for frame, time_s in zip(CINE.frames[STARTUP:], CINE.times_s[STARTUP:], strict=True):
            began = time.perf_counter()
            tracker.add(frame, time_s)
            seconds.append(time.perf_counter() - began)
        show(f"{name} ({1000 * (time.process_time() - processor) / len(seconds):.1f} ms of processor time)", seconds)


def api() -> None:
    from isowarp.io.dicom import write_series
    from isowarp_platform.startup import configure

    configure()
    from tests.support.platform_server import Server, wait_for

    with TemporaryDirectory() as folder, Server.create(Path(folder)) as server, requests.Session() as session:
        server.upload(*write_series(replace(CINE.image(0), modality="MR"), Path(folder, "scan")))
        body = {"shape": CINE.grid.shape, "spacing_mm": CINE.grid.spacing, "labels": b64encode(TARGET.copy()).decode()}
        body["patient_id"] = server.api("uploader", "GET", "/patients")["items"][0]["id"]
        path = "/streams/" + server.api("uploader", "POST", "/streams", json=body)["id"]
        session.headers["Authorization"] = f"Bearer {server.tokens['uploader']}"

        def send(index: int, fields: bool = False) -> float:
            query, began = (
                {"time_s": CINE.times_s[index], "dtype": "uint8", "fields": fields, "wait_s": 10},
                time.perf_counter(),
            )
            answer = session.post(
                f"{server.url}/api{path}/frames", CINE.frames[index].astype("u1").tobytes(), params=query
            )
            if index >= STARTUP and not answer.json()["forecast"]:
                raise RuntimeError(answer.text)
            return time.perf_counter() - began

        for index in range(STARTUP):
            send(index)
        began = time.perf_counter()
        wait_for(lambda: server.api("uploader", "GET", path)["ready"], 600)
        print(f"API: ready {time.perf_counter() - began:.1f} s after the start-up's last frame")
        show("API, contours", [send(index) for index in range(STARTUP, 398)])
        show("API, with both fields", [send(index, True) for index in range(398, len(CINE))])


if __name__ == "__main__":
    for part in sys.argv[1:] or ("library", "api"):
        {"library": library, "api": api}[part]()
