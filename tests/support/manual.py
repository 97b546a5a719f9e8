"""The manual's code blocks."""

import re

from .processes import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def code_blocks(page, language):
    """Each block with the heading that it stands under."""
    heading, blocks = "", []
    for title, kind, code in re.findall(r"(?ms)^#+ ([^\n]+)$|^```(\w*)\n(.*?)^```$", page.read_text(encoding="utf-8")):
        heading = title or heading
        if kind == language:
            blocks.append((heading, code))
    return blocks
