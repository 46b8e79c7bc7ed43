"""Splits a header into declarations, each with its comments.

It reads the C++ that cotan's headers use, as clang-format lays it out, and is no general parser.
Macros are expanded, other directives are passed over, and nothing is included.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

LEXEME = re.compile(
    r"""(\s*)(
      //[^\n]* | /\*.*?\*/
    | (?<![^\n])\#(?:[^\n]*\\\n)*[^\n]*
    | "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*'
    | \d[\w.']* | \w+ | :: | -> | && | \#\# | \S)""",
    re.VERBOSE | re.DOTALL,
)
DROPPED = re.compile(r"#|// (clang-format|NOLINT|namespace)")
CLOSERS = {"(": ")", "[": "]", "{": "}"}
CLASS_KEYS = ("class", "struct", "enum")


@dataclass(frozen=True)
class Token:
    """A lexeme, or an opening bracket with all that it encloses."""

    text: str
    gap: str = ""  # the white space before it
    inside: tuple["Token", ...] = ()

    def __str__(self) -> str:
        return self.text + spell(self.inside) + CLOSERS.get(self.text, "")


Tokens = Sequence[Token]


@dataclass
class Declaration:
    """With no tokens, it is a comment that stands alone."""

    tokens: list[Token] = field(default_factory=list)  # up to its body or its semicolon
    template: list[Token] = field(default_factory=list)
    above: list[str] = field(default_factory=list)
    beside: str = ""
    starts_paragraph: bool = False
    members: list["Declaration"] | None = None  # of a class, the public ones
    namespace: str = ""


def spell(tokens: Tokens) -> str:
    """The tokens on one line, without comments."""
    code = (token for token in tokens if not token.text.startswith(("//", "/*")))
    return "".join(" " * bool(token.gap) + str(token) for token in code).strip()


def tokenize(text: str) -> list[Token]:
    stack: list[tuple[Token, list[Token]]] = [(Token(""), [])]
    for gap, lexeme in LEXEME.findall(text):
        if lexeme in CLOSERS:
            stack.append((Token(lexeme, gap), []))
        elif lexeme in CLOSERS.values():
            opener, inside = stack.pop()
            if CLOSERS.get(opener.text) != lexeme:
                raise ValueError(f"a {lexeme} closes nothing")
            stack[-1][1].append(replace(opener, inside=tuple(inside)))
        else:
            stack[-1][1].append(Token(lexeme, gap))
    if len(stack) > 1:
        raise ValueError(f"a {stack[-1][0].text} is never closed")
    return stack[0][1]


def outside_angles(tokens: Tokens) -> Iterator[tuple[int, str]]:
    """The position and text of each token that is not in a list of template arguments."""
    depth = 0
    for i, token in enumerate(tokens):
        depth += (token.text == "<") - (token.text == ">")
        if depth == 0:
            yield i, token.text


def split_at_commas(tokens: Tokens) -> list[Tokens]:
    cuts = [i for i, text in outside_angles(tokens) if text == ","]
    return [tokens[a + 1 : b] for a, b in zip([-1, *cuts], [*cuts, len(tokens)], strict=True)]


def substitute(body: str, parameters: list[str], arguments: list[str]) -> str:
    values = dict(zip(parameters, arguments, strict=True))
    text = re.sub(r"\w+", lambda word: values.get(word[0], word[0]), body)
    return re.sub(r"##|(?<=\boperator) (?=\W)", "", text)


def expand(tokens: Tokens, macros: dict[str, tuple[list[str], str]]) -> list[Token]:
    result: list[Token] = []
    rest = iter(tokens)
    gap = ""  # a blank line above what is dropped still starts a paragraph
    for token in rest:
        if gap.count("\n") > 1:
            token = replace(token, gap=gap)
        gap = token.gap if DROPPED.match(token.text) else ""
        if definition := re.match(r"#define (\w+)(?:\((.*?)\))?(.*)", token.text, re.DOTALL):
            name, parameters, body = definition.groups("")
            names = re.findall(r"\w+", parameters.replace("...", "__VA_ARGS__"))
            macros[name] = names, body.replace("\\\n", "\n")
        elif token.text in macros:
            names, body = macros[token.text]
            arguments = spell(next(rest).inside).split(", ", len(names) - 1) if names else []
            body = token.gap + substitute(body, names, arguments).strip()
            result += expand(tokenize(body), macros)
        elif not DROPPED.match(token.text):
            result.append(replace(token, inside=tuple(expand(token.inside, macros))))
    return result


def ends_statement(tokens: Tokens, i: int) -> bool:
    if tokens[i].text != "{":
        return tokens[i].text == ";"
    # Other braces hold an initial value, a lambda or a requirement.
    before = [token.text for token in tokens[max(i - 3, 0) : i]]
    after = tokens[i + 1].text if i + 1 < len(tokens) else ""
    is_requirement = before == ["requires", "requires", "("] or before[-1:] == ["requires"]
    return not is_requirement and after not in (";", ",", "(", "{", ">", "&&")


def template_length(tokens: Tokens) -> int:
    """How many tokens the template's parameters and its constraint take."""
    if tokens[0].text != "template":
        return 0
    end = next(i for i, text in outside_angles(tokens) if text == ">") + 1
    if tokens[end].text != "requires":
        return end
    if tokens[end + 1].text == "(":
        return end + 2
    # A constraint with no brackets has a line of its own.
    return next(i for i in range(end + 1, len(tokens)) if "\n" in tokens[i].gap)


def statements(tokens: Tokens, is_public: bool) -> Iterator[Declaration]:
    pending = Declaration()
    i = 0
    while i < len(tokens):
        token = tokens[i]
        if token.gap.count("\n") > 1:
            if pending.above and is_public:
                yield pending
            pending = Declaration(starts_paragraph=True)
        if token.text.startswith("//"):
            pending.above.append(token.text)
            i += 1
        elif token.text in ("public", "protected", "private"):
            is_public = token.text == "public"
            i += 2
        else:
            end = next(j for j in range(i, len(tokens)) if ends_statement(tokens, j))
            whole = tokens[i : end + (tokens[end].text == "{")]
            cut = template_length(whole)
            pending.template, pending.tokens = list(whole[:cut]), list(whole[cut:])
            i = end + 1
            if i < len(tokens) and tokens[i].text.startswith("//") and "\n" not in tokens[i].gap:
                pending.beside = tokens[i].text
                i += 1
            if is_public:
                yield pending
            pending = Declaration()


def enumerators(tokens: Tokens) -> list[Declaration]:
    values = [Declaration()]
    for token in tokens:
        if token.text == ",":
            values.append(Declaration())
        elif not token.text.startswith("//"):
            values[-1].tokens.append(token)
        elif "\n" in token.gap:
            values[-1].above.append(token.text)
        else:
            values[-1 if values[-1].tokens else -2].beside = token.text
    return [value for value in values if value.tokens]


def declarations(tokens: Tokens, namespace: str, is_public: bool) -> Iterator[Declaration]:
    for item in statements(tokens, is_public):
        item.namespace = namespace
        key = item.tokens[0].text if item.tokens else ""
        if key == "namespace":
            inner = f"{namespace}::{spell(item.tokens[1:-1])}".removeprefix("::")
            yield from declarations(item.tokens[-1].inside, inner, is_public=True)
            continue
        if key in CLASS_KEYS and item.tokens[-1].text == "{":
            body = item.tokens.pop().inside
            if key == "enum":
                item.members = enumerators(body)
            else:
                item.members = list(declarations(body, namespace, is_public=key == "struct"))
        yield item


def outline(text: str) -> list[Declaration]:
    """The declarations of a header, in order."""
    return list(declarations(expand(tokenize(text), {}), "", is_public=True))


def parameters_at(tokens: Tokens) -> int | None:
    """The position of a function's parameters, or None if it is no function."""
    texts = [token.text for token in tokens]
    if "operator" in texts and texts[0] != "using":
        return texts.index("(", texts.index("operator") + 2)
    for i, text in outside_angles(tokens):
        if text == "=" or str(tokens[i]).startswith("(*"):
            break
        if text == "(":
            return i
    return None
