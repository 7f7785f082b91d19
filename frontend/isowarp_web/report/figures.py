"""Pictures, laid out on the page."""

import numpy as np
from PIL import Image
from reportlab.lib.colors import HexColor, white
from reportlab.lib.utils import ImageReader
from reportlab.platypus import Flowable

from isowarp_web.report.fonts import BOLD
from isowarp_web.report.pictures import Pane, Scale
from isowarp_web.report.text import SMALL, Style, draw_line, fitted
from isowarp_web.wording import value_in_words

GAP = 4
RULE = HexColor("#ccd3dd")
TALLEST = 150
LETTER = Style(7, BOLD, white)


class Panes(Flowable):
    """Side by side, each on black, with its name and the patient's directions."""

    def __init__(self, panes: list[Pane], tallest: float = TALLEST) -> None:
        super().__init__()
        self.panes, self.tallest = panes, tallest

    def wrap(self, aW: float, aH: float) -> tuple[float, float]:
        self.each = (aW + GAP) / len(self.panes) - GAP
        heights = (self.each * pane.image.height / pane.image.width for pane in self.panes)
        self.width, self.height = aW, min(self.tallest, max(heights))
        return self.width, self.height

    def draw(self) -> None:
        canvas, each, height = self.canv, self.each, self.height
        for number, pane in enumerate(self.panes):
            left = number * (each + GAP)
            if pane.edges:
                canvas.setFillGray(0)
                canvas.rect(left - 0.5, -0.5, each + 1, height + 1, stroke=0, fill=1)
            canvas.drawImage(ImageReader(pane.image), left, 0, each, height, preserveAspectRatio=True, mask="auto")
            draw_line(canvas, left + 3, 3, pane.name, LETTER)
            places = {
                "top": (each / 2 - 2, height - 9),
                "bottom": (each / 2 - 2, 3),
                "left": (3, height / 2 - 2),
                "right": (each - 3 - 5 * len(pane.edges.get("right", "")), height / 2 - 2),
            }
            for edge, letters in pane.edges.items():
                draw_line(canvas, left + places[edge][0], places[edge][1], letters, LETTER)


class ColourBar(Flowable):
    LENGTH = 220

    def __init__(self, scale: Scale) -> None:
        super().__init__()
        self.scale, self.width, self.height = scale, self.LENGTH, 24

    def draw(self) -> None:
        scale, (low, high) = self.scale, self.scale.limits
        ramp = np.rint(255 * scale.paint(np.linspace(low, high, 256)[None])).astype(np.uint8)
        self.canv.drawImage(ImageReader(Image.fromarray(ramp)), 0, 13, self.LENGTH, 7)
        marks = {low: "", high: f" {scale.unit}"} | ({scale.tolerance: " (tolerance)"} if scale.tolerance else {})
        for value, suffix in marks.items():
            x = self.LENGTH * (value - low) / (high - low)
            self.canv.line(x, 10, x, 20)
            draw_line(self.canv, max(x - 3, 0), 2, value_in_words(float(value)) + suffix, SMALL)


class Swatch(Flowable):
    """One entry of a legend."""

    def __init__(self, name: str, colour: str) -> None:
        super().__init__()
        self.name, self.colour = name, colour

    def wrap(self, aW: float, aH: float) -> tuple[float, float]:
        self.width, self.height = aW, 8
        return self.width, self.height

    def draw(self) -> None:
        self.canv.setFillColor(HexColor(self.colour))
        self.canv.rect(0, 0.5, 7, 7, stroke=0, fill=1)
        draw_line(self.canv, 11, 1, fitted(self.name, SMALL, self.width - 11), SMALL)
