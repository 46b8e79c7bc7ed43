#!/usr/bin/env python3
"""Writes docs/api/ from the public headers: a page for each, and an index of their names.

With --check it writes nothing, and fails if the pages are stale.
"""

import argparse
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby, takewhile
from pathlib import Path

from cpp_outline import (
    CLASS_KEYS,
    Declaration,
    Token,
    Tokens,
    outline,
    outside_angles,
    parameters_at,
    spell,
    split_at_commas,
    tokenize,
)

WIDTH = 100
PRIVATE = re.compile(r"\b(?:detail|impl)::")
PRIVATE_NAME = re.compile(PRIVATE.pattern + r"(\w+)")
MACHINERY = {"fields", "field_names", "named_only", "needs_key"}
BANNER = "<!-- Written by tools/make_api_reference.py. Edit the headers, and run it again. -->"
INTRODUCTION = """\
# API reference

Each page has the public declarations of one header. `<cotan/cotan.hpp>` includes
[these](cotan.md), and the others are included by name. The [guides](../../README.md#documents) say
how they fit together.

- Only public members are shown, and not those that copy or destroy.
- An `Operand` is an `Array`, a C++ number or a `Dim`.
- Fill a struct of options by name, in the order of its fields: `sort(x, 0, {.descending = true})`.
- A last parameter that records the caller's line for errors is not shown. Nor is `[[nodiscard]]`.
- A concept or a parameter's type that no page lists, such as `Number` or `Subscripts`, is private.
  Pass what its name and the comment describe. A private type that is returned is shown as `auto`.
- Whatever is in a namespace `detail` or `impl` may change in any release. So may a member that a
  class inherits from there, unless its page shows it.

| header | what it is for | names |
|---|---|---|"""

Classes = dict[str, Declaration]


def is_public(namespace: str) -> bool:
    return namespace.split("::")[0] == "cotan" and not PRIVATE.search(namespace + "::")


def without_attributes(tokens: Tokens) -> list[Token]:
    return [t for t in tokens if t.text != "inline" and not str(t).startswith("[[")]


def names_of(item: Declaration) -> list[str]:
    """What it declares, with any qualifier."""
    tokens = without_attributes(item.tokens)
    if (at := parameters_at(tokens)) is not None:
        return re.findall(r"\boperator\b.*|[\w:~]+$", spell(tokens[:at]))
    if pointer := re.match(r"\w+ \(\*(\w+)\)", spell(tokens)):
        return [pointer[1]]
    names = []
    for part in split_at_commas(tokens):
        texts = (text for _, text in outside_angles(part) if text != ">")
        head = " ".join(takewhile(lambda text: text not in ("=", ":", "{", "["), texts))
        names += head.replace(" :: ", "::").split()[-1:]
    return names[:1] if item.members is not None else names


def is_shown(item: Declaration, owner: str) -> bool:
    if not item.tokens:
        return True
    key, text, name = item.tokens[0].text, spell(item.tokens), names_of(item)[0]
    if item.members is not None:
        return not PRIVATE.match(name)
    if key in (*CLASS_KEYS, "static_assert") or name in MACHINERY or name.startswith("~"):
        return False
    if (at := parameters_at(item.tokens)) is None:
        if key == "using":
            return not owner or " = " in text
        return key != "friend" and not PRIVATE.search(text.partition(" = ")[2])
    parameters = spell(item.tokens[at].inside)
    if name in (owner, "operator="):
        is_copy = re.match(rf"(const )?{owner}&", parameters) and not text.endswith("= delete")
        return not is_copy and not PRIVATE.search(parameters)
    return name.startswith("operator") or "::" not in name


def signature(tokens: list[Token], at: int) -> str:
    """A function's declaration, without its body or its parameter for the caller's line."""
    head, parameters = spell(tokens[:at]), map(spell, split_at_commas(tokens[at].inside))
    if PRIVATE.search(head):
        head = "auto " + head.split()[-1]
    shown = ", ".join(p for p in parameters if not re.match("Location |.*Location::current", p))
    tail = spell(list(takewhile(lambda t: t.text not in (":", "{"), tokens[at + 1 :])))
    return f"{head}({shown}) {tail}".strip()


def without_repeats(items: list[Declaration]) -> Iterator[Declaration]:
    """Drops the definition of a function that was declared above, with its default arguments."""
    seen = set()
    for item in items:
        if (at := parameters_at(item.tokens)) is not None:
            types = (spell(p).partition(" = ")[0] for p in split_at_commas(item.tokens[at].inside))
            key = (item.namespace, spell(item.template), *names_of(item), *types)
            if key in seen:
                continue
            seen.add(key)
        yield item


def wrapped(text: str, indent: str) -> list[str]:
    lines = [indent]
    for piece in re.split(r"(?<=,) | (?=requires\b)", text):
        if len(lines[-1]) + len(piece) >= WIDTH and lines[-1].strip():
            lines.append(indent + "    ")
        lines[-1] += (" " if lines[-1].strip() else "") + piece
    return lines


def inherited(tokens: Tokens, heir: str, classes: Classes) -> list[Declaration]:
    """The members of each private class that `tokens` name, as those of `heir`."""
    members = []
    for name in dict.fromkeys(re.findall(r"\w+", spell(tokens))):
        if base := classes.get(name):
            rest = {key: value for key, value in classes.items() if key != name}
            members += inherited(base.tokens, heir, rest)
            for i, member in enumerate(base.members or []):
                own = [replace(t, text=heir) if t.text == name else t for t in member.tokens]
                members.append(
                    replace(member, tokens=own, starts_paragraph=member.starts_paragraph or i == 0)
                )
    return members


def with_private_parts(items: Iterable[Declaration], classes: Classes) -> Iterator[Declaration]:
    """Shows a type that derives from a private class, or is one, with that class's members."""
    first_alias: dict[str, str] = {}
    for item in items:
        target = PRIVATE_NAME.search(spell(item.tokens))
        if target and item.members is not None and is_shown(item, ""):
            name = names_of(item)[0]
            members = inherited(item.tokens, name, classes) + item.members
            item = replace(item, tokens=tokenize(f"{item.tokens[0]} {name}"), members=members)
        elif target and item.tokens[0].text == "using":
            name = names_of(item)[0]
            like = first_alias.setdefault(target[1], name)
            members = inherited(item.tokens, name, classes) if like == name else []
            note = "" if like == name else f"// with the members of {like}"
            item = replace(item, tokens=tokenize(f"struct {name}"), members=members, beside=note)
        yield item


def code_of(item: Declaration, indent: str, end: str) -> list[str]:
    tokens = without_attributes(item.tokens)
    at = parameters_at(tokens)
    text = PRIVATE.sub("", spell(tokens) if at is None else signature(tokens, at))
    if item.members is None:
        return wrapped(re.sub(r"= \[\] \{.*", "= ...", text) + end, indent)
    is_enum = tokens[0].text == "enum"
    if is_enum and not any(value.above or value.beside for value in item.members):
        values = ", ".join(spell(value.tokens) for value in item.members)
        return wrapped(f"{text} {{ {values} }};", indent)
    owner = names_of(item)[0].split("::")[-1]
    body = render(item.members, indent + "  ", owner, "," if is_enum else ";")
    return [f"{indent}{text} {{", *body, indent + "};"] if body else [f"{indent}{text} {{}};"]


def render(
    items: list[Declaration], indent: str = "", owner: str = "", end: str = ";"
) -> list[str]:
    lines: list[str] = []
    for item in items:
        if item.starts_paragraph and lines and lines[-1]:
            lines.append("")
        if not is_shown(item, owner):
            continue
        code = []
        if item.tokens:
            template = PRIVATE.sub("", spell(item.template))
            code = wrapped(template, indent) if template else []
            code += code_of(item, indent, end)
            code[-1] += f"  {item.beside}".rstrip()
        lines += [indent + comment for comment in item.above] + code
    return lines[:-1] if lines and not lines[-1] else lines


def prose(text: str, to_docs: str) -> str:
    """The comment that a header starts with, as Markdown."""
    lines = [line[3:] for line in takewhile(lambda line: line.startswith("//"), text.splitlines())]
    lines = ["  " + line if line.startswith("  ") else line for line in lines]
    return re.sub(r"docs/([\w-]+\.md)", rf"[\g<0>]({to_docs}\1)", "\n".join(lines))


def includes(text: str) -> list[str]:
    return re.findall(r"^#include <cotan/(.*)\.hpp>", text, re.MULTILINE)


def page(name: str, text: str, items: list[Declaration]) -> str:
    up = "../" * name.count("/")
    parts = [BANNER, f"# `<cotan/{name}.hpp>`", prose(text, up + "../")]
    for namespace, group in groupby(items, lambda item: item.namespace):
        if code := render(list(group)):
            parts += [f"In `{namespace}`:", "\n".join(["```cpp", *code, "```"])]
    if not items:
        parts.append("\n".join(f"- [`{other}.hpp`]({up}{other}.md)" for other in includes(text)))
    return "\n\n".join([*parts, f"[All headers]({up}README.md)"]) + "\n"


def index_row(name: str, text: str, items: list[Declaration]) -> str:
    summary = re.split(r"(?<=\.) ", " ".join(prose(text, "../").split()))[0]
    names = dict.fromkeys(
        f"{item.namespace}::{n}".removeprefix("cotan::")
        for item in items
        if item.tokens and is_shown(item, "")
        for n in (each.removeprefix("cotan::") for each in names_of(item))
        if not n.startswith("operator")
    )
    listed = " ".join(f"`{n}`" for n in names)
    return f"| [`{name}.hpp`]({name}.md) | {summary} | {listed} |"


def reference(headers: dict[str, str]) -> dict[str, str]:
    """From the text of each header, by a name such as "nn/linear", to that of each page."""
    outlines = {name: outline(text) for name, text in headers.items()}
    public = sorted(name for name in headers if not name.startswith("detail/"))
    classes = {
        names_of(item)[0]: item
        for name in public
        for item in outlines[name]
        if item.members is not None and not is_public(item.namespace)
        if item.template
        or item.tokens[0].text == "class"  # a plain struct is only the library's data
    }
    pages, rows = {}, []
    for name in public:
        text = headers[name]
        sources = [other for other in includes(text) if other.startswith("detail/")] + [name]
        items = [item for other in sources for item in outlines[other] if is_public(item.namespace)]
        items = list(with_private_parts(without_repeats(items), classes))
        pages[f"{name}.md"] = page(name, text, items)
        rows.append(index_row(name, text, items))
    pages["README.md"] = "\n".join([BANNER, "", INTRODUCTION, *rows]) + "\n"
    return pages


def read_all(folder: Path, pattern: str) -> dict[str, str]:
    return {p.relative_to(folder).as_posix(): p.read_text("utf-8") for p in folder.rglob(pattern)}


def update(root: Path, only_check: bool) -> list[str]:
    """Gives the pages that were stale, missing or left over."""
    headers = read_all(root / "include/cotan", "*.hpp")
    wanted = reference({name.removesuffix(".hpp"): text for name, text in headers.items()})
    folder = root / "docs/api"
    found = read_all(folder, "*.md")
    stale = sorted(name for name in wanted | found if wanted.get(name) != found.get(name))
    for name in [] if only_check else stale:
        if name in wanted:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(wanted[name], "utf-8")
        else:
            (folder / name).unlink()
    return stale


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    only_check = parser.parse_args().check
    stale = update(Path(__file__).resolve().parent.parent, only_check)
    if stale and only_check:
        sys.exit(f"Stale in docs/api: {', '.join(stale)}. Run tools/make_api_reference.py.")


if __name__ == "__main__":
    main()
