"""Fonts for text in any script. FiraGO covers the character sets that DICOM names, but for the East Asian ones."""

import unicodedata
from dataclasses import dataclass
from functools import cache, lru_cache
from io import BytesIO
from pathlib import Path
from threading import Lock

import pymupdf_fonts
import uharfbuzz as hb
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfbase.ttfonts import TTFont

REGULAR, BOLD = "figo", "figbo"
SYSTEM_FONTS = Path("/usr/share/fonts")
READERS_FONTS = {"HeiseiKakuGo-W5": "shift_jis", "HYGothic-Medium": "cp949", "STSong-Light": "gbk"}
"""PDF's standard Japanese, Korean and Chinese fonts, each with the character set that it covers."""
LOCK = Lock()
"""Held while a document is made, since neither the font package nor ReportLab's fonts expect threads."""


@dataclass(frozen=True, eq=False)
class Font:
    name: str = ""
    """ReportLab's name for it. The glyphs of a font without one are drawn as outlines."""
    shaper: hb.Font | None = None
    """None for a font that the PDF's reader supplies."""

    def has(self, letter: str) -> bool:
        return self.shaper is not None and bool(self.shaper.get_nominal_glyph(ord(letter)))


@cache
def embedded(name: str) -> Font:
    content = pymupdf_fonts.myfont(name)
    pdfmetrics.registerFont(TTFont(name, BytesIO(content)))
    return Font(name, hb.Font(hb.Face(content)))


@lru_cache(maxsize=10_000)
def font_for(letter: str, name: str) -> Font | None:
    """The embedded font, else one of the server's, else one that the reader supplies, which not every reader can."""
    if (font := embedded(name)).has(letter):
        return font
    return next((font for font in _system_fonts() if font.has(letter)), None) or _readers_font(letter)


def _readers_font(letter: str) -> Font | None:
    name = next((name for name, charset in READERS_FONTS.items() if letter.encode(charset, "ignore")), None)
    return _registered(name) if name and unicodedata.east_asian_width(letter) in ("W", "F", "H") else None


@cache
def _registered(name: str) -> Font:
    pdfmetrics.registerFont(UnicodeCIDFont(name))
    return Font(name)


@cache
def _system_fonts() -> list[Font]:
    paths = sorted(
        SYSTEM_FONTS.rglob("*.[ot]t[fc]"), key=lambda path: ("Sans" not in path.name, "Regular" not in path.name, path)
    )
    return [Font(shaper=hb.Font(hb.Face(hb.Blob.from_file_path(path)))) for path in paths if path.is_file()]
