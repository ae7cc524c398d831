"""The code blocks of the README and the docs."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(language, pages=PAGES):
    return [block for page in pages for block in blocks_in(language, page.read_text())]


def blocks_in(language, text):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def sections(page):
    """The text under each of a page's second-level headings, and under its title, by heading."""
    return dict(part.split("\n", 1) for part in page.read_text().removeprefix("# ").split("\n## "))


def check_python_examples(rig, pages):
    """Each block starts with its file's name. They run under the conftest.py of docs/testing.md."""
    examples = blocks("python", pages)
    for example in (blocks("python", [ROOT / "docs" / "testing.md"])[0], *examples):
        (rig.folder / example.splitlines()[0].removeprefix("# ")).write_text(example)
    run = rig.python("-m", "pytest", "-W", "error", env={"TEST_REDIS_URL": rig.server.url})
    assert run.exit_code(60) == 0
    assert f" {''.join(examples).count('def test_')} passed" in run.log
