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


def how_to(*names):
    return [ROOT / "docs" / "how-to" / f"{name}.md" for name in names]


def check_python_examples(rig, pages, checks=None):
    """Each block starts with its file's name. They run under the conftest.py of how-to/test-jobs.md.

    `checks` is a file of tests that import the examples, for pages that show an app's code and no test.
    """
    examples = blocks("python", pages)
    if checks:
        examples.append(f"# test_examples.py\n{checks.read_text()}")
    for example in (blocks("python", how_to("test-jobs"))[0], *examples):
        (rig.folder / example.splitlines()[0].removeprefix("# ")).write_text(example)
    run = rig.python("-m", "pytest", "-W", "error", env={"TEST_REDIS_URL": rig.server.url})
    assert run.exit_code(60) == 0
    assert f" {''.join(examples).count('def test_')} passed" in run.log
