"""What the site's build doesn't check: links from outside docs/, and pages that nothing lists."""

import re
import subprocess

from support.manual import PAGES, ROOT


def anchors(page):
    titles = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


def test_every_page_is_in_the_index_and_in_the_navigation():
    pages = {str(page.relative_to(ROOT / "docs")) for page in PAGES[1:]}
    assert set(re.findall(r'"(\S+\.md)"', (ROOT / "zensical.toml").read_text())) == pages
    assert set(re.findall(r"\((\S+\.md)\)", (ROOT / "docs/index.md").read_text())) == pages - {"index.md"}


def test_every_address_of_a_page_in_a_file_outside_the_manual_is_true():
    """Those that the product prints are among them."""
    address = r"docs/[a-z/-]+\.(md|png)(#[a-z0-9-]+)?"
    search = ["git", "grep", "--only-matching", "-IE", address, "--", ".", ":!docs"]
    found = subprocess.run(search, cwd=ROOT, capture_output=True, text=True, check=True).stdout.splitlines()

    def is_true(line):
        path, _, anchor = line.partition(":")[2].partition("#")
        return (ROOT / path).exists() and (not anchor or anchor in anchors(ROOT / path))

    assert [line for line in found if not is_true(line)] == []
