"""The viewer in a browser, for scenes that are cubes of 80 mm."""

import numpy as np
from playwright.sync_api import expect

# Asked in every frame, where Playwright's own waiting would back off to half a second.
SETTLED = """async () => {
    const deadline = performance.now() + 30_000;
    while (document.querySelector("[aria-busy=true]")) {
        if (performance.now() > deadline) throw new Error("The viewer stayed busy.");
        await new Promise(requestAnimationFrame);
    }
}"""


class Viewer:
    """Places are in mm to the right of and below the middle of a pane, at the first zoom."""

    def __init__(self, page):
        self.page = page
        page.wait_for_selector(".panes", state="attached")
        self.settle()

    def settle(self):
        self.page.evaluate(SETTLED)

    def pane(self, name):
        return self.page.get_by_role("region", name=name)

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
        self.settle()

    def fractions(self, name, right_mm, down_mm):
        box = self.pane(name).locator(".voxels").bounding_box()
        pixels_per_mm = 0.96 * min(box["width"], box["height"]) / 80
        return box, 0.5 + right_mm * pixels_per_mm / box["width"], 0.5 + down_mm * pixels_per_mm / box["height"]

    def pixel(self, right_mm, down_mm, name="Axial"):
        self.settle()
        script = "(c, [x, y]) => [...c.getContext('2d').getImageData(x * c.width, y * c.height, 1, 1).data]"
        return self.pane(name).locator(".voxels").evaluate(script, list(self.fractions(name, right_mm, down_mm)[1:]))

    def peaks(self, start, end, name="Axial"):
        """Where bright lines cross a horizontal or vertical stretch, in mm along it."""
        self.settle()
        script = """(c, points) => {
            const { data } = c.getContext("2d").getImageData(0, 0, c.width, c.height);
            const starts = points.map(([x, y]) => 4 * (Math.floor(y * c.height) * c.width + Math.floor(x * c.width)));
            return starts.map((start) => Math.max(...data.subarray(start, start + 3)));
        }"""
        places = np.linspace(start, end, 2000)
        fractions = np.transpose(self.fractions(name, *places.T)[1:]).tolist()
        bright = np.array(self.pane(name).locator(".voxels").evaluate(script, fractions)) > 85
        along = places[:, int(start[0] == end[0])]
        return along[np.flatnonzero(np.diff(np.r_[0, bright, 0])).reshape(-1, 2) - (0, 1)].mean(axis=1).tolist()

    def point(self, right_mm, down_mm, name="Axial"):
        box, x, y = self.fractions(name, right_mm, down_mm)
        self.page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"])

    def drag(self, start, end, name="Axial", button="left"):
        self.point(*start, name)
        self.page.mouse.down(button=button)
        self.point(*end, name)
        self.page.mouse.up(button=button)
        self.settle()

    def click(self, *place, name="Axial"):
        self.drag(place, place, name)

    def reads(self, **texts):
        for name, text in texts.items():
            expect(self.page.locator(f"[data-readout={name}]")).to_have_text(text)
