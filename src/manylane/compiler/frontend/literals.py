"""Steers vector literals round a fault in clang, which crashes or hangs on some of them.

In `(float4)((float2)(0), f().xy)`, clang merges the swizzle of a temporary into the shuffle that it
made of the first part, although that shuffle was folded to a constant (`VisitInitListExpr`). With
parentheses round the swizzle, it attempts no merge.
"""

import re
from dataclasses import dataclass, field
from itertools import accumulate

_SWIZZLE = rb"(?:[xyzw]+|[rgba]+|[sS][0-9a-fA-F]+|lo|hi|even|odd)"
_ANY_SWIZZLE = re.compile(rb"\.\s*%s\b" % _SWIZZLE)
_OF_A_TEMPORARY = re.compile(rb"[)}/\r\n][ \t]*\.\s*[^\s\d.]")  # or after a comment
_TOKEN = re.compile(
    rb"""^\#.* | "(?:[^"\\\n]|\\.)*" | '(?:[^'\\\n]|\\.)*' | [\w$\x80-\xff]+ | :: | -> | \S""",
    re.MULTILINE | re.VERBOSE,
)
_WORD = re.compile(rb"[\w$\x80-\xff]")
_LETTERS = {b".": ".", b"->": ".", b"::": "w", b"<": "<", b">": ">"}
# Macros with these prefixes tell clang which built-in functions to declare.
_MACRO = re.compile(rb"^#(define|undef) (?!__opencl|cl_)([\w$\x80-\xff]+).*", re.MULTILINE)


def may_hide_swizzles(source: bytes, arguments: list[str]) -> bool:
    """Tell whether it is worth preprocessing a source to look for such literals."""
    macros = " ".join(word for word in arguments if word.startswith("-D")).encode(errors="replace")
    if b"include" in source or _OF_A_TEMPORARY.search(source):
        return True
    return bool((macros or b"define" in source) and _ANY_SWIZZLE.search(source + macros))


def with_guarded_swizzles(preprocessed: bytes) -> bytes | None:
    """Rewrite the output of `-E -dD` to be compiled again, or give None if it has no need."""
    if not _OF_A_TEMPORARY.search(preprocessed) or not (spans := _risky_items(preprocessed)):
        return None
    marks = sorted([(start, b"(") for start, _ in spans] + [(end, b")") for _, end in spans])
    pieces, done = [], 0
    for place, mark in marks:
        pieces += [preprocessed[done:place], mark]
        done = place
    return _without_second_expansions(b"".join([*pieces, preprocessed[done:]]))


def _without_second_expansions(text: bytes) -> bytes:
    """Undefine the macros whose names are left in the code, such as those that name themselves.

    The others must stay, since `-E` does not expand the `N` of `#pragma unroll N`.
    """
    latest: dict[bytes, int] = {}
    spent: set[int] = set()
    for token in _TOKEN.finditer(text):
        if directive := _MACRO.match(token[0]):
            latest[directive[2]] = token.start()
        elif token[0] in latest:
            spent.add(latest[token[0]])
    return _MACRO.sub(lambda line: b"#undef " + line[2] if line.start() in spent else line[0], text)


@dataclass
class _List:
    """An open bracket, and its current item.

    The item has a letter for each token: `V` for brackets that may give a temporary, `s` for a
    swizzle's name, `w` for another word or an index, and `?` for an operator.
    """

    may_be_literal: bool
    is_first: bool = True
    start: int = 0
    letters: list[str] = field(default_factory=list)

    def is_risky(self) -> bool:
        if not self.may_be_literal or self.is_first or self.letters[-2:] != [".", "s"]:
            return False
        # A comma between a template's arguments leaves a `>` without its `<`.
        depths = list(accumulate((each == "<") - (each == ">") for each in self.letters))
        return "V" in self.letters and "?" not in self.letters and min(depths) == depths[-1] == 0


def _risky_items(text: bytes) -> list[tuple[int, int]]:
    """Find the swizzles of temporaries that are whole items of a literal, except its first."""
    spans, lists, previous = [], [_List(False)], b""
    for match in _TOKEN.finditer(text):
        token, inner = match[0], lists[-1]
        if token.startswith(b"#"):
            continue
        if token in (b",", b")", b"]", b"}") and inner.is_risky():
            spans.append((inner.start, match.start()))
        if token == b",":
            inner.is_first, inner.start, inner.letters = False, match.end(), []
        elif token in (b"(", b"[", b"{"):
            inner.letters.append("w" if token == b"[" else "V")
            lists.append(_List(token == b"{" or (token == b"(" and previous == b")")))
        elif token in (b")", b"]", b"}"):
            del lists[max(1, len(lists) - 1) :]
        elif re.fullmatch(_SWIZZLE, token):
            inner.letters.append("s")
        else:
            inner.letters.append(_LETTERS.get(token, "w" if _WORD.match(token) else "?"))
        previous = token
    return spans
