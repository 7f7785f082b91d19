"""A running server as a program sees it, through the API alone."""

import shutil
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

BROWSER_CONNECTIONS = 4
POLL_S = 1.0
"""As often as a page asks. Asking more often takes the cores from the job, so its end is read from its record."""


@dataclass
class Site:
    server: Any

    def api(self, method: str, path: str, **options):
        return self.server.api("admin", method, path, **options)

    def listed(self, path: str) -> list[dict]:
        answer = self.api("GET", path)
        return answer["items"] if isinstance(answer, dict) else answer

    @cached_property
    def department(self) -> str:
        return self.listed("/departments")[0]["id"]

    def request(self, path: str, **body) -> Callable[[], float]:
        """Looking up the IDs is not timed, so the request is made later."""
        return lambda: self.finish(self.api("POST", path, json=body)["job"])

    def finish(self, job: dict) -> float:
        """When it ended, by `time.time`."""
        while not (job := self.api("GET", f"/jobs/{job['id']}"))["finished_at"]:
            time.sleep(POLL_S)
        if job["state"] != "succeeded":
            raise SystemExit(f"A job of kind {job['kind']} {job['state']}: {job['message']}")
        return datetime.fromisoformat(job["finished_at"]).timestamp()

    def upload(self, *folders: Path) -> float:
        """As the upload page does: one request for each file."""
        path = "/uploads/" + self.api("POST", "/uploads", json={"department_id": self.department})["id"]
        files = [file for folder in folders for file in sorted(folder.rglob("*")) if file.is_file()]
        with ThreadPoolExecutor(BROWSER_CONNECTIONS) as pool:
            list(pool.map(lambda file: self.api("POST", f"{path}/files", files={"file": file.read_bytes()}), files))
        return self.finish(self.api("POST", f"{path}/finish")["job"])

    def add_library(self, name: str, folder: Path) -> None:
        library = self.api("POST", "/atlas-libraries", json={"department_id": self.department, "name": name})
        archive = Path(shutil.make_archive(str(folder), "zip", folder.parent, folder.name))
        files = {"file": (archive.name, archive.read_bytes())}
        self.finish(self.api("POST", f"/atlas-libraries/{library['id']}/imports", files=files)["job"])

    def library(self, name: str) -> str:
        return next(one["id"] for one in self.listed("/atlas-libraries") if one["name"] == name)

    def train(self, kind: str, volume_ids: list[str], settings: dict) -> str:
        self.request(f"/models/{kind}", name=kind, volume_ids=volume_ids, settings=settings)()
        return self.model(kind)

    def two_scans(self, size: str) -> list[str]:
        return [self.patient(size, "pair").volume("moving"), self.patient(size, "xrays").volume("ct")]

    def model(self, kind: str) -> str | None:
        return self.listed(f"/models?kind={kind}")[0]["id"] if kind else None

    def patient(self, size: str, name: str) -> "Patient":
        return Patient(self, next(one["id"] for one in self.listed("/patients") if one["dicom_id"] == f"{size}-{name}"))


@dataclass
class Patient:
    site: Site
    id: str

    def listed(self, things: str) -> list[dict]:
        return self.site.listed(f"/patients/{self.id}/{things}")

    def volume(self, description: str) -> str:
        series = [one for study in self.listed("studies") for one in study["series"] if one["volumes"]]
        return next(one["volumes"][0]["id"] for one in series if one["description"] == description)

    def rt_object(self, kind: str, on: str = "") -> dict:
        found = [one for one in self.listed("rt-objects") if one["kind"] == kind]
        return next(one for one in found if not on or self.volume(on) in one["volume_ids"])

    def dose(self, on: str) -> str:
        return self.rt_object("dose", on)["id"]

    def structures(self, on: str = "") -> list[str]:
        return [one["id"] for one in self.rt_object("structures", on)["structures"]]

    def drawn_reference(self) -> dict:
        return {"reference_id": self.rt_object("structures")["volume_ids"][0], "structure_ids": self.structures()}

    def registration(self) -> str:
        return next(one["id"] for one in self.site.listed("/registrations") if one["fixed_id"] == self.volume("fixed"))
