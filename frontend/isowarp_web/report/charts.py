"""Line charts for the report."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from reportlab.graphics.charts.lineplots import LinePlot
from reportlab.graphics.shapes import Drawing
from reportlab.lib.colors import HexColor
from reportlab.platypus import Flowable

from isowarp_web.report.figures import RULE
from isowarp_web.report.fonts import REGULAR, embedded
from isowarp_web.report.text import MUTED, SMALL, draw_line, fitted

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#000000", "#e69f00", "#56b4e9")
"""Okabe and Ito's, which colour-blind readers can tell apart. The dashes do the same on a black-and-white print."""
DASHES = ((), (5, 2), (1, 1.5), (6, 2, 1, 2))
MOST_LINES = 16
HEIGHT, LEFT, BOTTOM, TOP, LEGEND_WIDTH, LEGEND_ROW = 200, 28, 26, 14, 130, 10.5


@dataclass(frozen=True)
class Line:
    name: str
    x: Sequence[float]
    y: Sequence[float | None]
    edges: Sequence["Line"] = ()
    """The two sides of its band."""

    @property
    def points(self) -> list[tuple[float, float]]:
        return [(x, y) for x, y in zip(self.x, self.y, strict=True) if y is not None]


class Chart(Flowable):
    """With its legend on the right. It holds up to `MOST_LINES`, each with at least one point."""

    def __init__(self, lines: Sequence[Line], across: str, up: str) -> None:
        super().__init__()
        self.lines, self.across, self.up = lines, across, up

    def wrap(self, aW: float, aH: float) -> tuple[float, float]:
        self.width, self.height = aW, HEIGHT
        return self.width, self.height

    def draw(self) -> None:
        plot, right = self._plot(), self.width - LEGEND_WIDTH
        Drawing(self.width, HEIGHT, plot).drawOn(self.canv, 0, 0)
        draw_line(self.canv, 0, HEIGHT - 7, self.up, SMALL)
        draw_line(self.canv, (LEFT + right) / 2 - 15, 2, self.across, SMALL)
        for number, line in enumerate(self.lines):
            y, style = HEIGHT - TOP - 4 - number * LEGEND_ROW, plot.lines[number]
            draw_line(self.canv, right + 36, y - 2.5, fitted(line.name, SMALL, LEGEND_WIDTH - 30), SMALL)
            self.canv.setStrokeColor(style.strokeColor)
            self.canv.setDash(style.strokeDashArray)
            self.canv.line(right + 12, y, right + 32, y)

    def _plot(self) -> LinePlot:
        plot = LinePlot()
        plot.x, plot.y = LEFT, BOTTOM
        plot.width, plot.height = round(self.width) - LEFT - LEGEND_WIDTH, HEIGHT - BOTTOM - TOP
        drawn = [(number, line, 1.0) for number, line in enumerate(self.lines)]
        drawn += [(number, edge, 0.25) for number, line in enumerate(self.lines) for edge in line.edges]
        plot.data = [line.points for _, line, _ in drawn]
        for index, (number, _, width) in enumerate(drawn):
            style = plot.lines[index]
            style.strokeColor, style.strokeWidth = HexColor(COLOURS[number % len(COLOURS)]), width
            style.strokeDashArray = list(DASHES[number % len(DASHES)])
        for axis in (plot.xValueAxis, plot.yValueAxis):
            axis.visibleGrid, axis.gridStrokeColor, axis.gridStrokeWidth = True, RULE, 0.3
            axis.strokeColor = axis.labels.fillColor = MUTED
            axis.labels.fontName, axis.labels.fontSize = embedded(REGULAR).name, SMALL.size
            axis.strokeWidth, axis.maximumTicks = 0.5, 11
            axis.labelTextFormat = lambda value: f"{np.round(value, 6) + 0:g}".replace("-", "−")
        return plot
