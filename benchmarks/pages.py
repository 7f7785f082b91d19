"""Photograph every page at laptop and desktop sizes, and report what a program can find wrong with it.

python -m benchmarks.pages FOLDER [--empty] [--keys] [--only PAGE ...]

It makes an installation in FOLDER the first time, of the public scans or an empty one, and writes the pictures and each
result's PDF to FOLDER/pictures. It reports console errors, sideways overflow, controls without a name or out of the Tab
key's reach, broken links, and the pages of the URL configuration that it could not reach. `--keys` then fills in the
main forms by keyboard alone. It needs Chromium on the PATH.
"""

import argparse
import os
import re
import shutil
import sys
from collections import defaultdict, deque
from html import unescape
from pathlib import Path
from tempfile import TemporaryDirectory

from django.urls import Resolver404, URLPattern, resolve, reverse
from playwright.sync_api import Page, sync_playwright

SIZES = {"laptop": (1366, 768), "desktop": (1920, 1080)}
EVERY_ONE = ("patient", "registration", "derivation", "tracking", "model", "new_model")
"""Of any other page, the fullest and the barest are photographed."""
MOST_OF_EACH = 12
NO_PAGES = ("plotly_script", "notice_bell", "session", "job", "volume_slice", "result_slice", "contours",
            "result_contours", "atlas_contours", "cine_file", "location_layer", "report", "download", "download_study",
            "download_calibration")  # fmt: skip
SETTLED = """() => !document.querySelector("[aria-busy=true]")
    && [...document.querySelectorAll(".chart")].every((c) => !c.checkVisibility() || c.dataset.figure || c.firstChild)
"""
FAULTS = """() => {
    const shown = (selector) => [...document.querySelectorAll(selector)].filter((e) => e.checkVisibility());
    const scrolls = (e) => e === document.documentElement || /auto|scroll/.test(getComputedStyle(e).overflowX);
    const named = (e) => e.ariaLabel || e.title || e.getAttribute("aria-labelledby") || e.labels?.length
        || (e.matches("a, button, summary") && e.textContent.trim());
    const controls = shown("a[href], button, input, select, textarea, summary").filter((e) => !e.closest(".chart"));
    const wide = shown("*").filter((e) => e.scrollWidth > e.clientWidth + 1 && scrolls(e));
    const brief = (e) => e.cloneNode().outerHTML.slice(0, 90);
    return [
        ...wide.map((e) => `overflows: ${brief(e)}`),
        ...controls.filter((e) => !named(e)).map((e) => `has no name: ${brief(e)}`),
        ...controls.filter((e) => e.tabIndex < 0).map((e) => `is out of Tab's reach: ${brief(e)}`),
    ];
}"""


def install(folder: Path, empty: bool) -> None:
    from benchmarks import page_site

    site = page_site.open_site()
    for step in () if empty else page_site.STEPS:
        if not (done := folder / f"{step.__name__}.done").exists():
            print(f"Loading: {step.__name__}", flush=True)
            page_site.work()
            with TemporaryDirectory() as scratch:
                step(site, Path(scratch))
            done.touch()


def name_of(address: str) -> str:
    try:
        return resolve(address.partition("?")[0]).url_name or ""
    except Resolver404:
        return ""


def crawl(page: Page, names: set[str], faults: list[str]) -> dict[str, dict[str, int]]:
    """Each page's addresses, with their lengths. A patient's forms are tried even where no link offers them."""
    from isowarp_platform.patients.models import Patient
    from isowarp_web.urls import urlpatterns

    patterns = [one for one in urlpatterns if isinstance(one, URLPattern) and one.name in names]
    patients = list(Patient.objects.values_list("id", flat=True))
    queue = deque(reverse(one.name) for one in patterns if not one.pattern.converters)
    queue += (
        reverse(p.name, args=[id]) for p in patterns if [*p.pattern.converters] == ["patient_id"] for id in patients
    )
    found: dict[str, dict[str, int]] = defaultdict(dict)
    seen = set(queue)
    while queue:
        name = name_of(address := queue.popleft())
        if name not in names | {"open_job"} or len(found[name]) >= MOST_OF_EACH:
            continue
        if not (answer := page.request.get(address)).ok:
            faults.append(f"{address} answers {answer.status}")
            continue
        address = re.sub(r"^http://[^/]+", "", answer.url)
        found[name_of(address)][address] = len(text := answer.text())
        links = dict.fromkeys(unescape(link) for link in re.findall(r'href="(/[^"#?]*(?:\?kind=\w+)?)', text))
        queue += (link for link in links if link not in seen)
        seen |= links.keys()
    return {name: lengths for name, lengths in found.items() if lengths}


def chosen(name: str, lengths: dict[str, int]) -> list[str]:
    ordered = sorted(lengths, key=lengths.__getitem__, reverse=True)
    alike = lengths[ordered[-1]] > 0.9 * lengths[ordered[0]]
    return ordered if name in EVERY_ONE else ordered[:1] if alike else [ordered[0], ordered[-1]]


def photograph(page: Page, address: str, stem: Path, faults: list[str]) -> int:
    """The page and each of its tabs, at both sizes. Returns how many views that makes."""
    page.set_viewport_size(dict(zip(("width", "height"), SIZES["laptop"], strict=True)))
    page.goto(address)
    page.evaluate("document.querySelectorAll('.page form details').forEach((details) => (details.open = true))")
    tabs = [tab for tab in page.locator("[role=tab][aria-selected=false]").all() if tab.is_visible()]
    panels = ["", *(tab.get_attribute("aria-controls") for tab in tabs)]
    for size, (width, height) in SIZES.items():
        page.set_viewport_size({"width": width, "height": height})
        for panel in panels:
            for first in page.locator("[role=tablist] > :first-child").all():
                first.press("Enter")
            if panel:
                page.locator(f"[aria-controls={panel}]").press("Enter")
            page.wait_for_timeout(150)
            page.wait_for_function(SETTLED)
            page.screenshot(path=f"{stem}{'-' * bool(panel)}{panel}.{size}.png", full_page=True)
            faults += (f"{stem.name} {size}: {fault}" for fault in page.evaluate(FAULTS))
    return len(panels)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--empty", action="store_true")
    parser.add_argument("--only", nargs="+", help="The names of the pages to photograph; `report` gives the PDFs.")
    parser.add_argument("--keys", action="store_true")
    options = parser.parse_args()
    pictures = options.folder / "pictures"
    pictures.mkdir(parents=True, exist_ok=True)
    os.environ |= {"ISOWARP_DATA": str(options.folder / "data"), "DJANGO_ALLOW_ASYNC_UNSAFE": "1"}
    from isowarp_platform.startup import prepare

    prepare()
    install(options.folder, options.empty)
    from benchmarks.page_keys import fill_in
    from benchmarks.page_site import USERNAME
    from isowarp_platform.results.models import Result
    from tests.access.rules import gathered
    from tests.support.platform_server import Server

    names = {name for name, (method, _) in gathered("PAGE_RULES").items() if method == "get"} - {*NO_PAGES, "sign_in"}
    faults: list[str] = []
    server = Server(options.folder / "data", options.folder / "log", options=("--no-workers",))
    with server, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        # Only so that Playwright can wait on a function. The tests run under the policy.
        page = browser.new_page(base_url=server.url, bypass_csp=True)
        page.set_default_timeout(120_000)
        views = photograph(page, "/no-such-page/", pictures / "not_found", faults)
        page.on("console", lambda message: message.type == "error" and faults.append(f"{page.url}: {message.text}"))
        page.on("pageerror", lambda error: faults.append(f"{page.url}: {error}"))
        views += photograph(page, reverse("sign_in"), pictures / "sign_in", faults)
        for text, key in ((USERNAME, "Tab"), (server.password, "Enter")):
            page.keyboard.type(text)
            page.keyboard.press(key)
        page.wait_for_url(f"{server.url}/")
        found = crawl(page, names, faults)
        for name in filter(found.__contains__, options.only or sorted(found)):
            for number, address in enumerate(chosen(name, found[name]), start=1):
                views += photograph(page, address, pictures / f"{name}-{number}", faults)
        for number, result in enumerate(Result.objects.order_by("created_at"), start=1):
            if "report" in (options.only or ["report"]):
                answer = page.request.get(reverse("report", args=[result.id]))
                (pictures / f"{result.kind}-{number}.pdf").write_bytes(answer.body())
        faults += fill_in(page) if options.keys else ()
    print(f"{len(found)} of {len(names)} pages, in {views} views at {len(SIZES)} sizes, are in {pictures}.")
    print("Not reached:", ", ".join(sorted(names - found.keys())) or "none")
    print(*dict.fromkeys(faults), f"{len(set(faults))} faults.", sep="\n")
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
