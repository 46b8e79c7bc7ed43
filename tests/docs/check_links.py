"""Fails if a relative link in README.md or under docs/ leads to no file, or to no heading there."""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

ROOT = Path(__file__).resolve().parents[2]


def prose(page: Path) -> Iterator[tuple[int, str]]:
    """The numbered lines that are outside blocks of code."""
    is_code = False
    for number, line in enumerate(page.read_text("utf-8").splitlines(), 1):
        if line.lstrip().startswith("```"):
            is_code = not is_code
        elif not is_code:
            yield number, line


def anchors(page: Path) -> set[str]:
    """As GitHub makes them: lower case, hyphens for spaces, and a number for a repeat."""
    titles = (line.lstrip("#").strip() for _, line in prose(page) if re.match("#+ ", line))
    counts = Counter(re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles)
    return {f"{name}-{i}" if i else name for name, count in counts.items() for i in range(count)}


def faults(page: Path) -> Iterator[str]:
    for number, line in prose(page):
        for link in re.findall(r"\]\(([^)\s]+)", re.sub("`[^`]*`", "", line)):
            if re.match("[a-z]+:", link):
                continue
            path, _, anchor = unquote(link).partition("#")
            target = page.parent / path if path else page
            place = f"{page.relative_to(ROOT)}:{number}"
            if not target.exists():
                yield f"{place}: there is no file {path}"
            elif anchor and target.suffix == ".md" and anchor not in anchors(target):
                yield f"{place}: {target.name} has no heading #{anchor}"


def main() -> None:
    pages = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
    if found := [fault for page in pages for fault in faults(page)]:
        sys.exit("\n".join(found))


if __name__ == "__main__":
    main()
