"""The people of `benchmarks.load`. They make the requests that a browser would, the pages' own refreshes included."""

import json
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from html import unescape
from pathlib import Path
from random import Random

import requests

THINK_S = (5, 15)
SCROLLED_SLICES, SCROLL_S = 20, 0.1
BROWSER_CONNECTIONS = 4
CSRF = "a" * 32
PAGES = {"worklist": 20, "patients": 10, "search": 10, "results": 10, "patient": 20, "review": 24, "history": 3}
PAGES |= {"audit": 3}
REFRESHING = re.compile(r'<[^<>]*hx-trigger="every (\d+)(m?s)[^<>]*>')


@dataclass(frozen=True)
class Sample:
    group: str
    name: str
    wall_s: float


@dataclass
class Day:
    """What everyone shares. Lists are appended to from several threads, which Python makes safe."""

    url: str
    patients: list[str]
    reviews: list[str]
    over: threading.Event = field(default_factory=threading.Event)
    samples: list[Sample] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)

    def ask(self, http: requests.Session, group: str, name: str, method: str, path: str, **options):
        """Anything but success is an error, a redirect to the sign-in page too."""
        started = time.perf_counter()
        response = http.request(method, self.url + path, timeout=120, allow_redirects=False, **options)
        self.samples.append(Sample(group, name, time.perf_counter() - started))
        if not 200 <= response.status_code < 300:
            raise requests.HTTPError(f"{name} answered {response.status_code}")
        return response


def connect(**headers: str) -> requests.Session:
    http = requests.Session()
    http.trust_env = False
    http.headers.update(headers)
    return http


class Browser:
    """One person, who opens one of the `pages`, reads it, and opens another."""

    def __init__(self, day: Day, session_key: str, seed: int, pages: dict[str, int] = PAGES):
        self.day, self.pages, self.random = day, pages, Random(seed)  # noqa: S311
        self.http = connect(Cookie=f"isowarp_session={session_key}; csrftoken={CSRF}", **{"X-CSRFToken": CSRF})

    def run(self) -> None:
        self.day.over.wait(self.random.uniform(0, sum(THINK_S) / 2))
        while not self.day.over.is_set():
            (name,) = self.random.choices(list(self.pages), self.pages.values())
            try:
                self._read(name, self.open(name))
            except requests.RequestException as error:
                self.day.errors.append(str(error))
                self.day.over.wait(THINK_S[0])

    def open(self, name: str) -> str:
        def get(path: str) -> str:
            return self.day.ask(self.http, "Pages", name, "GET", path).text

        if name == "search":
            words = {"search": f"SIM-{self.random.randrange(100):04}"}
            return self.day.ask(self.http, "Pages", name, "POST", "/patients/", data=words).text
        if name == "patient":
            return get(f"/patients/{self.random.choice(self.day.patients)}/")
        if name == "review":
            page = get(self.random.choice(self.day.reviews))
            self._review(page)
            return page
        return get("/" if name == "worklist" else f"/{name}/")

    def _review(self, page: str) -> None:
        """Three views open and one is scrolled, each with both images and the error map. One in four comments."""
        url = re.search(r'data-slice-url="([^"]+)"', page)[1]
        scene = json.loads(re.search(r'<script type="application/json">(\{[^<]*"heat_maps"[^<]*)<', page)[1])
        channels = ",".join(["fixed", "warped", *(one["name"] for one in scene["heat_maps"][:1])])
        first = self.random.randrange(scene["shape"][0] - SCROLLED_SLICES)
        wanted = [(axis, size // 2) for axis, size in enumerate(scene["shape"])]
        for axis, index in [*wanted, *((0, first + step) for step in range(SCROLLED_SLICES))]:
            due, query = time.monotonic() + SCROLL_S, {"channels": channels, "axis": axis, "index": index}
            self.day.ask(self.http, "Viewer's slices", "slice", "GET", url, params=query)
            time.sleep(max(0, due - time.monotonic()))
        if self.random.random() < 0.25:
            path = "/api" + url.replace("slice/", "comments")
            self.day.ask(self.http, "Pages", "comment", "POST", path, json={"text": "The diaphragm is aligned."})

    def _read(self, name: str, page: str) -> None:
        """While the person thinks, the page polls as its markup says."""
        leave_at = time.monotonic() + self.random.uniform(*THINK_S)
        polls = _polls(page)
        while polls and (soonest := min(polls, key=polls.get)) and polls[soonest] < leave_at:
            if self.day.over.wait(polls.pop(soonest) - time.monotonic()):
                return
            headers, label = {"HX-Request": "true", "X-Background": "1"}, "bell" if "bell" in soonest[1] else name
            answer = self.day.ask(self.http, "Pages' refreshes", f"{label} refresh", *soonest, headers=headers)
            polls |= {poll: due for poll, due in _polls(answer.text).items() if poll == soonest}
        self.day.over.wait(leave_at - time.monotonic())


def _polls(page: str) -> dict[tuple[str, str], float]:
    """When each polling element will next ask, by its method and path."""
    polls = {}
    for tag in REFRESHING.finditer(page):
        method, path = re.search(r'hx-(get|post)="([^"]+)"', tag[0]).groups()
        polls[method.upper(), unescape(path)] = time.monotonic() + int(tag[1]) / (1000 if tag[2] == "ms" else 1)
    return polls


class Department:
    """Uploads a patient as the upload page does, one request for each file, and asks for the default registration."""

    def __init__(self, day: Day, token: str):
        self.day, self.http = day, connect(Authorization=f"Bearer {token}")
        self.id = self.api("GET", "/departments")["items"][0]["id"]

    def api(self, method: str, path: str, **options):
        return self.day.ask(self.http, "Uploads and the API", "api", method, f"/api{path}", **options).json()

    def bring(self, files: list[Path]) -> dict:
        upload = "/uploads/" + self.api("POST", "/uploads", json={"department_id": self.id})["id"]
        with ThreadPoolExecutor(BROWSER_CONNECTIONS) as pool:
            list(pool.map(lambda file: self.api("POST", f"{upload}/files", files={"file": file.read_bytes()}), files))
        self.wait_for(self.api("POST", f"{upload}/finish")["job"])
        fixed, moving = (series["volumes"][0]["id"] for series in self.api("GET", f"{upload}/report")["series"])
        return self.api("POST", "/registrations", json={"fixed_id": fixed, "moving_id": moving})

    def wait_for(self, job: dict) -> None:
        while not job["finished_at"]:
            time.sleep(0.5)
            job = self.api("GET", f"/jobs/{job['id']}")
        if job["state"] != "succeeded":
            raise requests.HTTPError(f"A {job['kind']} job has {job['state']}: {job['message']}")
