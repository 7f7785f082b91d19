"""The main forms, filled in by keyboard alone, for `benchmarks.pages --keys`. It adds to the installation."""

from collections.abc import Iterator
from uuid import uuid4

from django.urls import reverse
from playwright.sync_api import Page

from isowarp_platform.atlases.models import Segmentation
from isowarp_platform.motion.models import Breathing, Tracking
from isowarp_platform.registrations.models import Registration
from isowarp_platform.xrays.models import Location

MOST_TABS = 150
KEYS = ("Space", "Enter", "ArrowDown")
FOCUSED = """(selector) => {
    const style = getComputedStyle(document.activeElement);
    return document.activeElement.matches(selector) && [style.outlineStyle !== "none"];
}"""
REFUSALS = "main :is(.errorlist, .notice.error)"
SUBMIT = ("main form button.primary", "Enter")


def journeys() -> dict[str, tuple[str, list[tuple[str, ...]], str]]:
    """Each form's address, its controls with the keys or text that each gets, and words that show success."""
    first, name = Registration.objects.earliest("created_at"), f"keys{uuid4().hex[:6]}"
    tracking = Tracking.objects.exclude(reference=None).earliest("created_at")

    def patients(route: str, request) -> str:
        return reverse(route, args=[request.patient_id])

    pair = [("[name=fixed]", "ArrowDown"), ("[name=moving]", "ArrowDown"), ("[name=accuracy_mm]", "2")]
    method = [("details:last-of-type > summary", "Enter"), ("[name=method]", "ArrowDown")]
    protocol = [("[name=name]", name), ("[name=propagate]", "Space"), SUBMIT]
    queued = "The review opens here"
    return {
        "Search": (reverse("patients"), [("[name=search]", "nobody", "Enter")], "No patient matches"),
        "Registration": (patients("new_registration", first), [*pair, *method, SUBMIT], queued),
        "Propagation": (patients("new_propagation", first), [("[name=structures]", "Space"), SUBMIT], queued),
        "Accumulation": (
            patients("new_accumulation", first),
            [(".terms [type=checkbox]", "Space"), (".terms [type=number]", "25"), SUBMIT],
            queued,
        ),
        "Segmentation": (patients("new_segmentation", Segmentation.objects.earliest("created_at")), [SUBMIT], queued),
        "Tracking": (patients("new_tracking", tracking), [SUBMIT], queued),
        "4DCT": (patients("new_breathing", Breathing.objects.earliest("created_at")), [SUBMIT], queued),
        "X-rays": (patients("new_location", Location.objects.earliest("created_at")), [SUBMIT], queued),
        "Comment": (
            reverse("registration", args=[first.id]),
            [("[name=text]", f"Typed by {name}"), ("form:has([name=text]) button", "Enter")],
            f"Typed by {name}",
        ),
        "Decision": (
            reverse("registration", args=[first.id]),
            [("a[href='#content']", "e")]
            + [("#deciding summary", "Enter")] * first.result.decisions.exists()
            + [("#decide [name=level]", "1"), ("#decide [name=comment]", name), ("#accept", "Enter")],
            name,
        ),
        "Training": (
            f"{reverse('new_model')}?kind=registration",
            [("[data-tick=all]", "Enter"), ("[name=name]", name), SUBMIT],
            f"{name}, version 1",
        ),
        "Protocol": (reverse("new_protocol"), protocol, name),
        "User": (reverse("new_user"), [("[name=username]", name), ("[type=checkbox]", "Space"), SUBMIT], name),
        "Tolerances": (
            reverse("tolerances"),
            [("[name=error_mm]", f"2.{uuid4().int % 999}"), ("[name=reason]", name, "Enter")],
            name,
        ),
        "Token": (reverse("tokens"), [("[name=name]", name, "Enter")], name),
    }


def fill_in(page: Page) -> Iterator[str]:
    """Yields the faults."""
    for form, (address, controls, success) in journeys().items():
        page.goto(address)
        presses = 0
        for selector, *inputs in controls:
            while not (focus := page.evaluate(FOCUSED, selector)) and presses < MOST_TABS:
                page.keyboard.press("Tab")
                presses += 1
            if focus != [True]:
                yield f"{form}: {selector} {'shows no focus' if focus else 'cannot be reached by Tab'}"
                break
            for text in inputs:
                (page.keyboard.press if text in KEYS else page.keyboard.type)(text)
            page.wait_for_timeout(100)
            page.wait_for_function("() => !document.querySelector('.htmx-request')")
        else:
            page.locator("main :not(textarea)", has_text=success).or_(page.locator(REFUSALS)).first.wait_for()
            errors = page.locator(REFUSALS).all_inner_texts()
            yield from (f"{form}: {error}" for error in errors)
            print(f"{form}: {'refused' if errors else 'done'}, with {presses} presses of Tab.", flush=True)
