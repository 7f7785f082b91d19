"""The manual's pages, parsed as a Markdown reader would."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from textwrap import dedent

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]


@dataclass
class Page:
    path: Path

    @cached_property
    def tokens(self):
        return MarkdownIt("commonmark").enable("table").parse(self.path.read_text())

    @property
    def blocks(self):
        """Each fenced block's language and text."""
        return [(token.info, dedent(token.content)) for token in self.tokens if token.type == "fence"]

    @property
    def spans(self):
        """The code in each paragraph or table cell."""
        inline = (token.children for token in self.tokens if token.type == "inline")
        return [[child.content for child in children if child.type == "code_inline"] for children in inline]

    @property
    def links(self):
        children = (child for token in self.tokens for child in token.children or ())
        return [
            child.attrs.get("href") or child.attrs["src"] for child in children if child.type in ("link_open", "image")
        ]

    @property
    def anchors(self):
        """As GitHub makes them of the headings."""
        found = []
        for opening, heading in zip(self.tokens, self.tokens[1:], strict=False):
            if opening.type == "heading_open":
                words = "".join(child.content for child in heading.children).lower()
                anchor = "".join(letter for letter in words if letter.isalnum() or letter in " -_").replace(" ", "-")
                found.append(anchor)
        return {f"{one}-{n}" if (n := found[:index].count(one)) else one for index, one in enumerate(found)}


PAGES = {path: Page(path) for path in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))}
