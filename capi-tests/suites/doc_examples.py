"""Finds the examples in the README and the docs.

An example is a fenced block with a language. `<!-- not run: why -->` on the line before excuses it.
"""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
BLOCK = re.compile(r"^( *<!-- not run: .+ -->\n)? *```(\w+)\n((?:.*\n)*?) *```$", re.MULTILINE)


@dataclass
class Example:
    page: str
    line: int
    language: str
    text: str
    is_excused: bool

    def __str__(self) -> str:
        return f"{self.page}:{self.line}"


def pages() -> list[Path]:
    return [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]


def examples() -> list[Example]:
    found = []
    for page in pages():
        text = page.read_text()
        for block in BLOCK.finditer(text):
            line = text.count("\n", 0, block.start(2)) + 1
            code = textwrap.dedent(block[3])
            found.append(Example(page.stem, line, block[2], code, bool(block[1])))
    return found


def write_fragments(page: str, language: str, folder: Path) -> None:
    """Writes a page's blocks as example-1.inc and so on, for a program that includes them."""
    blocks = [each for each in examples() if (each.page, each.language) == (page, language)]
    for number, block in enumerate(blocks, 1):
        (folder / f"example-{number}.inc").write_text(block.text)
