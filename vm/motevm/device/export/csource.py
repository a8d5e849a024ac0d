"""Cuts a C file into its top-level pieces, and finds the names that each defines and uses.

It reads no more C than that takes. Where it cannot tell, as with the branches of an #if, it counts
everything, so its mistakes keep a piece too many and never one too few.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

_TOKEN = re.compile(
    r"""(?P<comment>/\*.*?\*/|//[^\n]*)
      | (?P<directive>^[ \t]*\#(?:\\\n|/\*.*?\*/|[^\n])*)
      | "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*' | \w+ | \#\# | \.\.\. | [^\s\\]""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
_DEPTH = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}


@dataclass(frozen=True)
class Macro:
    parameters: list[str] | None
    body: list[str]


Macros = dict[str, tuple[Macro, ...]]  # one for each branch that defines the name


@dataclass(frozen=True, eq=False)
class Piece:
    text: str  # with the comments above it
    shares: frozenset[str]  # the functions and objects that it defines for every file
    hides: frozenset[str]  # and those that are static
    uses: frozenset[str]
    is_assembly: bool  # whose macros and constants may serve the pieces below

    @property
    def is_optional(self) -> bool:
        return bool(self.shares or self.hides) and not self.is_assembly


def tokens_of(text: str) -> list[str]:
    return [found[0] for found in _TOKEN.finditer(text) if not found["comment"]]


def pieces_of(text: str, macros: Macros) -> list[Piece]:
    """Pieces that add up to `text`. The file's own macros are added to `macros`."""
    found = [token for token in _TOKEN.finditer(text) if not token["comment"]]
    pieces, start, depth = [], 0, 0
    code: list[str] = []
    for token, following in zip(found, [*(t[0] for t in found[1:]), ""], strict=False):
        if token["directive"]:
            _note(token[0].strip()[1:].lstrip(), macros)
        else:
            code.append(token[0])
            depth += _DEPTH.get(token[0], 0)
        if not code or (not depth and _is_whole(code, following, macros)):
            end = text.find("\n", token.end()) + 1 or len(text)
            rest = text[token.end() : end]
            if tokens_of(rest):
                continue  # a line is never cut, nor a comment that runs on from it
            pieces.append(_piece(text[start:end], _expanded(code, macros)))
            start, code = end, []
    return [*pieces, _piece(text[start:], [])]


def _is_whole(code: list[str], following: str, macros: Macros) -> bool:
    if following in (";", "{"):
        return False
    if code[-1] == "}":  # it ends a function, unless a type's name or variable follows
        return code[0] != "typedef" and code[code.index("{") - 1] == ")"
    is_macro_call = code[0] in macros and code[1:2] == ["("] and _closing(code, 1) == len(code) - 1
    return code[-1] == ";" or is_macro_call


def _note(directive: str, macros: Macros) -> None:
    if gone := re.match(r"undef\s+(\w+)", directive):
        macros.pop(gone[1], None)
    elif new := re.match(r"define\s+(\w+)(?:\(([^)]*)\))?(.*)", directive, re.DOTALL):
        names = new[2] and new[2].replace("...", "__VA_ARGS__")
        parameters = None if names is None else re.findall(r"\w+", names)
        # On one line, a # in the body cannot pass for a directive.
        body = tokens_of("; " + new[3].replace("\\\n", " "))[1:]
        macros[new[1]] = (*macros.get(new[1], ()), Macro(parameters, body))


def _closing(code: Sequence[str], opening: int) -> int:
    depth = 0
    for at in range(opening, len(code)):
        depth += _DEPTH.get(code[at], 0)
        if not depth:
            return at
    return len(code)


def _expanded(code: list[str], macros: Macros, active: frozenset[str] = frozenset()) -> list[str]:
    result, at = [], 0
    while at < len(code):
        name, at = code[at], at + 1
        variants = () if name in active else macros.get(name, ())
        takes_arguments = any(macro.parameters is not None for macro in variants)
        if not variants or (takes_arguments and code[at : at + 1] != ["("]):
            result.append(name)
            continue
        arguments: list[str] = []
        if takes_arguments:
            end = _closing(code, at)
            arguments, at = code[at + 1 : end], end + 1
        for macro in variants:
            result += _expanded(_substituted(macro, arguments), macros, active | {name})
    return result


def _substituted(macro: Macro, arguments: list[str]) -> list[str]:
    values: dict[str, list[str]] = {name: [] for name in macro.parameters or ()}
    waiting, depth = list(values), 0
    for token in arguments if waiting else ():
        depth += {"(": 1, ")": -1}.get(token, 0)
        if token == "," and not depth and len(waiting) > 1:
            waiting.pop(0)
        else:
            values[waiting[0]].append(token)
    result: list[str] = []
    for previous, token in zip(["", *macro.body], macro.body, strict=False):
        value = values.get(token, [] if token in ("#", "##") else [token])
        if previous == "#":
            value = [f'"{"".join(value)}"']
        elif previous == "##" and result and value:
            value = [result.pop() + value[0], *value[1:]]
        result += value
    return result


def _piece(text: str, code: list[str]) -> Piece:
    defined = list(_definitions(code))
    shares = {name for name, is_static in defined if not is_static}
    hides = frozenset(name for name, is_static in defined if is_static)
    uses = set(code) if defined else set()  # a declaration needs nothing
    if is_assembly := code[:1] == ["__asm__"]:
        assembly = "".join(token[1:-1] for token in code if token[0] == '"').replace("\\n", " ")
        shares |= set(re.findall(r"\.global\s+(\w+)", assembly))
        uses = set(re.findall(r"\w+", assembly))
    return Piece(text, frozenset(shares), hides, frozenset(uses), is_assembly)


def _definitions(code: list[str]) -> Iterator[tuple[str, bool]]:
    """Each function with a body or object with a value, and whether it is static."""
    head: list[str] = []  # the declaration so far, with each bracket standing for all that it holds
    at = 0
    while at < len(code):
        token = code[at]
        if token == "__attribute__":
            at = _closing(code, at + 1) + 1
            continue
        is_body = token == "{" and head[-1:] == ["("] and "=" not in head
        if is_body or token == "=":
            yield next(filter(str.isidentifier, reversed(head))), "static" in head
        head = [] if is_body or token == ";" else [*head, token]
        at = (_closing(code, at) if token in "([{" else at) + 1
