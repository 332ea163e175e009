"""Parses the text of a directive. Expressions in clauses are Python's."""

import ast
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NoReturn

from manylane.kernels.errors import KernelError, Span, spelling_hint

_DATA = "private firstprivate"
_TASK = f"{_DATA} shared default if final priority untied mergeable"
_DEVICE = "if device depend nowait"
_CLAUSES = {
    "parallel": f"{_DATA} shared default if num_threads proc_bind copyin reduction",
    "for": f"{_DATA} lastprivate linear reduction schedule collapse ordered nowait",
    "sections": f"{_DATA} lastprivate reduction nowait",
    "section": "",
    "single": f"{_DATA} copyprivate nowait",
    "master": "",
    "critical": "hint",
    "atomic": "read write update capture seq_cst",
    "ordered": "threads simd depend",
    "simd": "private lastprivate linear reduction collapse simdlen safelen aligned",
    "task": f"{_TASK} depend",
    "taskloop": f"{_TASK} lastprivate reduction grainsize num_tasks collapse nogroup",
    "taskgroup": "",
    "target": f"{_DATA} {_DEVICE} map defaultmap is_device_ptr thread_limit",
    "teams": f"{_DATA} shared default reduction num_teams thread_limit",
    "distribute": f"{_DATA} lastprivate collapse dist_schedule",
    "loop": "private lastprivate reduction collapse schedule",
    "target data": "if device map use_device_ptr",
    "target enter data": f"{_DEVICE} map",
    "target exit data": f"{_DEVICE} map",
    "target update": f"{_DEVICE} to from",
    "cancel": "parallel for sections taskgroup if",
    "cancellation point": "parallel for sections taskgroup",
    "declare simd": "simdlen linear aligned uniform inbranch notinbranch",
    "declare target": "",
    "declare reduction": "initializer",
    **dict.fromkeys(("barrier", "taskwait", "taskyield", "flush", "threadprivate"), ""),
}
_FOLLOWERS = {
    "parallel": ("for", "sections", "loop"),
    "target": ("parallel", "teams", "simd"),
    "teams": ("distribute", "loop"),
    "distribute": ("parallel", "simd"),
    **dict.fromkeys(("for", "taskloop"), ("simd",)),
}
_HAS_ARGUMENT = ("critical", "flush", "threadprivate", "declare reduction")
_FLAGS = {
    *("nowait", "untied", "mergeable", "nogroup", "read", "write", "update", "capture", "seq_cst"),
    *("threads", "simd", "parallel", "for", "sections", "taskgroup", "inbranch", "notinbranch"),
}
_NAME_LISTS = {
    *("private", "firstprivate", "lastprivate", "shared", "copyin", "copyprivate", "uniform"),
    *("is_device_ptr", "use_device_ptr", "linear", "aligned", "flush", "threadprivate"),
}
_REPEATABLE = _NAME_LISTS | {"reduction", "map", "depend", "to", "from", "if"}
_SECTION_LISTS = ("reduction", "map", "depend", "to", "from")

# The words that may open a clause, and whether one must.
_KINDS = {
    "default": ("shared none", True),
    "proc_bind": ("master primary close spread", True),
    "schedule": ("static dynamic guided auto runtime", True),
    "dist_schedule": ("static", True),
    "defaultmap": ("tofrom", True),
    "depend": ("in out inout source sink", True),
    "map": ("to from tofrom alloc release delete", False),
}
_MODIFIERS = {"schedule": ("monotonic", "nonmonotonic", "simd"), "map": ("always",)}
_EXCLUSIVE = (("grainsize", "num_tasks"), ("copyprivate", "nowait"), ("inbranch", "notinbranch"))
PREFIX = re.compile(r"^\s*(?:(?:#\s*pragma\s+)?omp\s+)?")
_WORD = re.compile(r"[\s,\\]*(\w+)")

Locate = Callable[[int, int], Span]
"""Finds a stretch of a directive's text, by its start and end, in the source."""


@dataclass(frozen=True)
class Clause:
    """`kind` is what comes first, as in `reduction(KIND: items)` or `schedule(KIND, items)`."""

    name: str
    at: Span
    items: tuple[ast.expr, ...] = ()
    kind: str = ""
    modifiers: tuple[str, ...] = ()
    step: ast.expr | None = None

    def refuse(self, problem: str, hint: str) -> NoReturn:
        raise KernelError(self.at, problem, hint)


@dataclass(frozen=True)
class Directive:
    """A combined directive has several `leaves`. An argument is a clause of the leaf's name."""

    leaves: tuple[str, ...]
    clauses: tuple[Clause, ...]
    at: Span

    @property
    def name(self) -> str:
        return " ".join(self.leaves)

    def each(self, *names: str) -> list[Clause]:
        return [clause for clause in self.clauses if clause.name in names]

    def find(self, name: str) -> Clause | None:
        return next(iter(self.each(name)), None)

    def names(self, *clauses: str) -> list[str]:
        """Return the variables that some clauses list."""
        return [root_of(item) for clause in self.each(*clauses) for item in clause.items]

    def refuse(self, problem: str, hint: str) -> NoReturn:
        raise KernelError(self.at, problem, hint)


def variable_of(item: ast.expr) -> str:
    """Return the variable in a name, an element or a section; else nothing."""
    while isinstance(item, ast.Subscript):
        item = item.value
    return item.id if isinstance(item, ast.Name) else ""


def root_of(item: ast.expr) -> str:
    """Return the variable in an item, as `variable_of` does, but also through attributes."""
    while isinstance(item, ast.Subscript | ast.Attribute):
        item = item.value
    return variable_of(item)


def parse_directive(text: str, locate: Locate) -> Directive:
    """Return the directive that a text spells, or raise KernelError."""
    return _Parser(text, locate).parse()


class _Parser:
    def __init__(self, text: str, locate: Locate) -> None:
        self.text, self.locate = text, locate

    def refuse(self, start: int, end: int, problem: str, hint: str) -> NoReturn:
        raise KernelError(self.locate(start, end), problem, hint)

    def parse(self) -> Directive:
        leaves, start, position = self._leaves()
        at, clauses = self.locate(start, position), list[Clause]()
        if leaves[0] in _HAS_ARGUMENT and (inner := self._bracketed(position)):
            clauses.append(self._clause(leaves[0], at, *inner))
            position = inner[1] + 1
        elif leaves[0] in ("threadprivate", "declare reduction"):
            self.refuse(start, position, f"{leaves[0]} needs an argument", "add it in brackets")
        allowed = {name for leaf in leaves for name in _CLAUSES[leaf].split()}
        while word := _WORD.match(self.text, position):
            name, position = word[1], word.end()
            clause = Clause(name, self.locate(*word.span(1)))
            self._check_clause(clause, " ".join(leaves), allowed, clauses)
            if inner := self._bracketed(position):
                if name in _FLAGS:
                    clause.refuse(f"{name} takes no argument", "remove the brackets")
                clause, position = self._clause(name, clause.at, *inner), inner[1] + 1
            elif name not in _FLAGS and name != "ordered":
                clause.refuse(f"{name} needs an argument", f"write {name}(...)")
            clauses.append(clause)
        if rest := self.text[position:].strip():
            position = self.text.index(rest, position)
            self.refuse(position, position + 1, "expected a clause", "check the brackets")
        directive = Directive(leaves, tuple(clauses), at)
        _check_together(directive)
        return directive

    def _leaves(self) -> tuple[tuple[str, ...], int, int]:
        for name in sorted(_CLAUSES, key=len, reverse=True):
            spaced = name.replace(" ", r"\s+")
            if found := re.match(rf"{PREFIX.pattern}({spaced})\b", self.text):
                leaves, position = [name], found.end()
                while (word := _WORD.match(self.text, position)) and word[1] in _FOLLOWERS.get(
                    leaves[-1], ()
                ):
                    leaves.append(word[1])
                    position = word.end()
                return tuple(leaves), found.start(1), position
        if not (word := _WORD.match(self.text)):
            self.refuse(0, len(self.text), "expected a directive", 'write omp("parallel")')
        two_words = " ".join(self.text.split()[:2])
        hint = spelling_hint(two_words, (n for n in _CLAUSES if " " in n), "")
        hint = hint or spelling_hint(word[1], _CLAUSES, "docs/openmp.md lists the directives")
        raise KernelError(self.locate(*word.span(1)), f"unknown directive '{word[1]}'", hint)

    def _check_clause(
        self, clause: Clause, directive: str, allowed: set[str], earlier: list[Clause]
    ) -> None:
        name, choices = clause.name, f"it takes {', '.join(sorted(allowed)) or 'no clauses'}"
        if name not in allowed:
            if any(name in each.split() for each in _CLAUSES.values()):
                clause.refuse(f"'{directive}' cannot have the clause '{name}'", choices)
            close = [*allowed, *_FOLLOWERS.get(directive.split()[-1], ())]
            clause.refuse(f"unknown clause '{name}'", spelling_hint(name, close, choices))
        if name not in _REPEATABLE and any(each.name == name for each in earlier):
            clause.refuse(f"'{name}' is given twice", "remove one")

    def _bracketed(self, position: int) -> tuple[int, int] | None:
        """Return the extent of what is in the brackets that open here."""
        if not self.text[position:].lstrip().startswith("("):
            return None
        start = self.text.index("(", position) + 1
        for at in self._outer(start, len(self.text), ")"):
            return start, at
        raise KernelError(self.locate(start - 1, start), "this bracket is never closed", "add ')'")

    def _outer(self, start: int, end: int, symbol: str) -> Iterator[int]:
        """Yield the places of a symbol that no brackets enclose."""
        depth = 0
        for at in range(start, end):
            if depth == 0 and self.text[at] == symbol:
                yield at
            depth += (self.text[at] in "([") - (self.text[at] in ")]")

    def _clause(self, name: str, at: Span, start: int, end: int) -> Clause:
        if name in ("critical", "declare reduction", "initializer"):
            return Clause(name, at, kind=self.text[start:end].strip())
        colon, kind, step = next(self._outer(start, end, ":"), None), "", None
        modifiers: tuple[str, ...] = ()
        if name in _KINDS:
            kind, modifiers, start = self._kind(name, start, end, colon)
        elif name in ("linear", "aligned") and colon:
            (step,), end = self._expressions(colon + 1, end, 1), colon
        elif name in ("reduction", "if") and colon:
            kind, start = " ".join(self.text[start:colon].split()), colon + 1
        elif name == "reduction":
            raise KernelError(at, "reduction needs an operator", "write reduction(+: total)")
        is_list = name in _NAME_LISTS or name in _SECTION_LISTS
        has_chunk = name.endswith("schedule") and self.text[start:end].strip()
        if name in _KINDS and not has_chunk and (not is_list or kind == "source"):
            rest = self.text[start:end].strip()
            if rest not in ("", "scalar" if name == "defaultmap" else ""):
                start = self.text.index(rest, start)
                self.refuse(start, start + len(rest), f"{name} does not take `{rest}`", "remove it")
            return Clause(name, at, (), kind, modifiers)
        items = self._expressions(start, end, None if is_list else 1)
        variable = root_of if name in ("map", "to", "from", "depend") else variable_of
        for item in items if is_list and kind != "sink" else ():
            if not (isinstance(item, ast.Name) if name in _NAME_LISTS else variable(item)):
                hint = "assign it to a variable, and list that"
                raise KernelError(at, f"`{ast.unparse(item)}` is not a variable", hint)
        return Clause(name, at, items, kind, modifiers, step)

    def _kind(
        self, name: str, start: int, end: int, colon: int | None
    ) -> tuple[str, tuple[str, ...], int]:
        kinds, is_required = _KINDS[name][0].split(), _KINDS[name][1]
        if not is_required and not colon:
            return "tofrom", (), start
        modifiers: list[str] = []
        while (word := _WORD.match(self.text, start, end)) and word[1] in _MODIFIERS.get(name, ()):
            modifiers.append(word[1])
            start = self._past_separator(word.end())
        if not word or word[1] not in kinds:
            hint = spelling_hint(word[1] if word else "", kinds, f"use {', '.join(kinds)}")
            extent = word.span(1) if word else (start - 1, start)
            self.refuse(
                *extent, f"unknown kind of {name}" + (f" '{word[1]}'" if word else ""), hint
            )
        return word[1], tuple(modifiers), self._past_separator(word.end())

    def _past_separator(self, position: int) -> int:
        separator = re.compile(r"\s*[:,]").match(self.text, position)
        return separator.end() if separator else position

    def _expressions(self, start: int, end: int, count: int | None) -> tuple[ast.expr, ...]:
        """Parse a list, and put each of its nodes where its item is in the source."""
        commas = list(self._outer(start, end, ","))
        if count and commas:
            self.refuse(commas[0], commas[0] + 1, "expected one expression", "remove the others")
        items = []
        for first, last in zip([start, *(at + 1 for at in commas)], [*commas, end], strict=True):
            text = self.text[first:last].strip()
            first = self.text.index(text, first)
            at = self.locate(first, first + len(text)) if text else self.locate(start - 1, start)
            items.append(expression_at(text, at))
        return tuple(items)


def _check_together(directive: Directive) -> None:
    for first, second in _EXCLUSIVE:
        if directive.find(first) and (clause := directive.find(second)):
            clause.refuse(f"{first} and {second} exclude each other", "remove one")
    conditions = directive.each("if")
    for position, clause in enumerate(conditions):
        if any(not n.kind or clause.kind in ("", n.kind) for n in conditions[:position]):
            clause.refuse("'if' is given twice for one construct", "join the two with `and`")
    for clause in directive.each("schedule"):
        if clause.items and clause.kind in ("auto", "runtime"):
            clause.refuse(f"schedule({clause.kind}) takes no chunk size", "remove it")
        if {"monotonic", "nonmonotonic"} <= {*clause.modifiers}:
            clause.refuse("monotonic and nonmonotonic exclude each other", "remove one")
        if "nonmonotonic" in clause.modifiers and directive.find("ordered"):
            clause.refuse("an ordered loop cannot be nonmonotonic", "remove the modifier")


def expression_at(text: str, at: Span) -> ast.expr:
    """Parse an expression, all of whose nodes are to blame one place."""
    try:
        tree = ast.parse(f"({text})" if text else "", mode="eval").body
    except (SyntaxError, ValueError):
        problem = f"`{text}` is not an expression" if text else "expected an expression"
        raise KernelError(at, problem, "clauses hold Python, such as `n > 9 and m > 9`") from None
    except (MemoryError, RecursionError):  # Python's parser has run out of stack.
        raise KernelError(at, "this is nested too deeply", "compute it in a variable") from None
    columns = [len(at.text[:column].encode()) for column in (at.column, at.column + at.width)]
    for node in ast.walk(tree):
        if isinstance(node, ast.expr | ast.arg):
            node.lineno = node.end_lineno = at.line
            node.col_offset, node.end_col_offset = columns
    return tree
