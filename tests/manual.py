"""The manual's pages, and the code that is printed in them. This module needs no test tool."""

import re
import shlex
from pathlib import Path

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
WALKTHROUGH = ROOT / "docs" / "walkthrough.md"
PAGES = [README, ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks_in(page, language=r"\w*"):
    found = re.findall(r"(?ms)^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"))
    return [code for own, code in found if re.fullmatch(language, own)]


def commands_in(page):
    """The arguments of each `feeler` command."""
    code = "".join(blocks_in(page)).replace("\\\n", "")
    return [shlex.split(line, comments=True) for line in re.findall(r"(?m)^(?:\$ )?feeler (.*)", code)]
