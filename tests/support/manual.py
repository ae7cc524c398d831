"""The code blocks of the README and the docs."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(language, pages=PAGES):
    return [block for page in pages for block in blocks_in(language, page.read_text())]


def blocks_in(language, text):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def sections(page):
    """The text under each of a page's second-level headings, and under its title, by heading."""
    return dict(part.split("\n", 1) for part in page.read_text().removeprefix("# ").split("\n## "))
