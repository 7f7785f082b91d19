"""Text in any script, which is never read as markup.

ReportLab's own paragraphs take markup and one font, and neither join Arabic letters nor order right-to-left text.
"""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Final

import uharfbuzz as hb
from bidi.algorithm import get_display
from reportlab.lib.colors import Color, HexColor
from reportlab.pdfbase.pdfmetrics import stringWidth
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import Flowable

from isowarp_web.report.fonts import BOLD, REGULAR, Font, embedded, font_for

INK, MUTED = HexColor("#1a2230"), HexColor("#566275")
LEADING = 1.4
NON_ZERO_WINDING: Final = 1
LABEL_WIDTH = 112
RIGHT_TO_LEFT = ("R", "AL")
UNSHAPED = ("LATIN", "GREEK", "CYRILLIC")
SPARE_RIGHT_TO_LEFT, SPARE_LEFT_TO_RIGHT = range(0xFBD3, 0xFD3E), range(0xE000, 0xF000)


@dataclass(frozen=True)
class Style:
    size: float = 9
    font: str = REGULAR
    colour: Color = INK


BODY, SMALL, STRONG = Style(), Style(7.5, colour=MUTED), Style(font=BOLD)


class Text(Flowable):
    """Wrapped lines, beside a label if one is given. It splits across pages."""

    def __init__(self, text: str, style: Style = BODY, *, label: str | None = None) -> None:
        super().__init__()
        self.text, self.style, self.label = printable(text), style, label
        self.indent = 0 if label is None else LABEL_WIDTH
        self.lines: list[str] = []

    def wrap(self, aW: float, aH: float) -> tuple[float, float]:
        if aW != self.width:
            self.lines = [
                line for part in self.text.split("\n") for line in _wrapped(part, self.style, aW - self.indent)
            ]
        self.width, self.height = aW, len(self.lines) * self.style.size * LEADING
        return self.width, self.height

    def split(self, aW: float, aH: float) -> list[Flowable]:
        self.wrap(aW, aH)
        if (count := int(aH / (self.style.size * LEADING))) < 2:
            return []
        first = Text("\n".join(self.lines[:count]), self.style, label=self.label)
        return [first, Text("\n".join(self.lines[count:]), self.style, label=self.label and "")]

    def draw(self) -> None:
        top = self.height - self.style.size
        if self.label:
            draw_line(self.canv, 0, top, self.label, Style(colour=MUTED))
        for number, line in enumerate(self.lines):
            draw_line(self.canv, self.indent, top - number * self.style.size * LEADING, line, self.style)


def printable(text: str) -> str:
    """Without the invisible characters that could reorder or hide what is around them.

    A letter that no font has is given by its code point, so that two names never look alike for lack of a font.
    """
    letters = unicodedata.normalize("NFC", text.replace("\t", " "))
    seen = (one for one in letters if one in "\n\u200c\u200d" or unicodedata.category(one) not in ("Cc", "Cf"))
    return "".join(one if one == "\n" or font_for(one, REGULAR) else f"[U+{ord(one):04X}]" for one in seen)


def draw_line(canvas: Canvas, x: float, y: float, line: str, style: Style) -> None:
    canvas.setFillColor(style.colour)
    for run in _runs(printable(line), style):
        run.draw(canvas, x, y)
        x += run.width


def fitted(text: str, style: Style, width: float) -> str:
    """Its first line."""
    first, *rest = _wrapped(" ".join(printable(text).split()), style, width - style.size)
    return f"{first}…" if rest else first


@dataclass(frozen=True)
class _Plain:
    """Letters of one font that need no shaping."""

    letters: str
    font_name: str
    size: float

    @property
    def width(self) -> float:
        return stringWidth(self.letters, self.font_name, self.size)

    def draw(self, canvas: Canvas, x: float, y: float) -> None:
        canvas.setFont(self.font_name, self.size)
        canvas.drawString(x, y, self.letters)


class _Shaped:
    """Letters of one font and script, given in the order in which they are read, and drawn as outlines."""

    def __init__(self, letters: str, font: hb.Font, size: float, *, backwards: bool) -> None:
        self.letters, self.font, self.size, self.scale = letters, font, size, size / font.face.upem
        self.glyphs = hb.Buffer()
        self.glyphs.add_str(letters)
        self.glyphs.guess_segment_properties()
        self.glyphs.direction = "rtl" if backwards else "ltr"
        hb.shape(font, self.glyphs)
        self.width = float(self.scale * sum(place.x_advance for place in self.glyphs.glyph_positions))

    def draw(self, canvas: Canvas, x: float, y: float) -> None:
        canvas.saveState()
        # Outlines are no text to a reader's search, so an invisible stand-in carries the letters.
        canvas.addLiteral(f"/Span <</ActualText <FEFF{self.letters.encode('utf-16-be').hex()}>>> BDC")
        canvas.setFont(embedded(REGULAR).name, self.size)
        canvas.drawString(x, y, "?" * len(self.letters), mode=3)
        canvas.addLiteral("EMC")
        canvas.translate(x, y)
        canvas.scale(self.scale, self.scale)
        for glyph, place in zip(self.glyphs.glyph_infos, self.glyphs.glyph_positions, strict=True):
            canvas.translate(place.x_offset, place.y_offset)
            _fill_glyph(canvas, self.font, glyph.codepoint)
            canvas.translate(place.x_advance - place.x_offset, -place.y_offset)
        canvas.restoreState()


def _fill_glyph(canvas: Canvas, font: hb.Font, glyph: int) -> None:
    path, pen = canvas.beginPath(), hb.DrawFuncs()
    pen.set_move_to_func(lambda x, y, _: path.moveTo(x, y))
    pen.set_line_to_func(lambda x, y, _: path.lineTo(x, y))
    pen.set_cubic_to_func(lambda *points: path.curveTo(*points[:6]))  # HarfBuzz raises quadratic curves to these.
    pen.set_close_path_func(lambda _: path.close())
    font.draw_glyph(glyph, pen, None)
    if path.getCode():
        canvas.drawPath(path, stroke=0, fill=1, fillMode=NON_ZERO_WINDING)


def _runs(line: str, style: Style) -> Iterator[_Plain | _Shaped]:
    """From left to right."""
    for (font, script, backwards), group in groupby(_as_shown(line), lambda cluster: _kind(cluster, style)):
        clusters = list(group)
        letters = "".join(reversed(clusters) if backwards else clusters)
        if font and font.shaper and (script or not font.name):
            yield _Shaped(letters, font.shaper, style.size, backwards=backwards)
        elif font:
            yield _Plain(letters, font.name, style.size)


def _as_shown(line: str) -> list[str]:
    """Its clusters from left to right, by Unicode's bidirectional algorithm."""
    if not any(unicodedata.bidirectional(letter) in RIGHT_TO_LEFT for letter in line):
        return _clusters(line)
    # The algorithm would drop joiners and put marks before their letters, so a letter of the same class stands in
    # for each whole cluster.
    clusters = _clusters(line)
    taken = set(line)
    stand_ins: dict[str, str] = {}
    for cluster in dict.fromkeys(cluster for cluster in clusters if len(cluster) > 1):
        spare = SPARE_RIGHT_TO_LEFT if unicodedata.bidirectional(cluster[0]) in RIGHT_TO_LEFT else SPARE_LEFT_TO_RIGHT
        stand_ins[cluster] = next((chr(code) for code in spare if chr(code) not in taken), cluster[0])
        taken.add(stand_ins[cluster])
    shown = get_display("".join(stand_ins.get(cluster, cluster) for cluster in clusters), base_dir="L")
    originals = {stand_in: cluster for cluster, stand_in in stand_ins.items()}
    return [originals.get(letter, letter) for letter in str(shown)]


def _clusters(line: str) -> list[str]:
    """Each letter with the marks and joiners that follow it."""
    clusters: list[str] = []
    for letter in line:
        if clusters and unicodedata.category(letter) in ("Mn", "Mc", "Me", "Cf"):
            clusters[-1] += letter
        else:
            clusters.append(letter)
    return clusters


def _kind(cluster: str, style: Style) -> tuple[Font | None, str, bool]:
    """Its font, its script if that needs shaping, and whether it runs backwards."""
    letter = cluster[0]
    script = unicodedata.name(letter, "").split(" ")[0]
    plain = len(cluster) == 1 and (script in UNSHAPED or unicodedata.category(letter)[0] not in "LM")
    backwards = unicodedata.bidirectional(letter) in RIGHT_TO_LEFT
    return font_for(letter, style.font), "" if plain and not backwards else script, backwards


def _wrapped(text: str, style: Style, width: float) -> Iterator[str]:
    """It breaks at spaces, and inside a word only if that is wider than a line."""
    line, used = "", 0.0
    for word in re.findall(r"\S+\s*|\s+", text):
        for piece in [word] if _width(word.rstrip(), style) <= width else _clusters(word):
            if line and used + _width(piece.rstrip(), style) > width + 0.01:
                yield line.rstrip()
                line, used = "", 0.0
            line, used = line + piece, used + _width(piece, style)
    yield line.rstrip()


def _width(text: str, style: Style) -> float:
    return sum(run.width for run in _runs(text, style))
