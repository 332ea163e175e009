"""Spelling in OpenCL C: names, types, literals and expressions with no spare parentheses."""

import functools
import hashlib
import math
import re
from collections.abc import Container
from typing import Any

import numpy as np

from manylane.kernels.errors import RefusalError
from manylane.kernels.language.vectors import C_NAMES, VECTOR_OF_DTYPE
from manylane.kernels.translate.types import DType, ImageType, Leaf, Pointer, VectorType, limits

# Halves are computed as floats and rounded after each step, as NumPy does.
_VALUE_TYPES = C_NAMES | {
    np.dtype(code): name
    for code, name in {"?": "bool", "f2": "float", "c8": "float2", "c16": "double2"}.items()
}
_MEMORY_TYPES = _VALUE_TYPES | {np.dtype("?"): "uchar", np.dtype("f2"): "ushort"}
_MEMORY_TYPES |= {dtype: vector.__name__ for dtype, vector in VECTOR_OF_DTYPE.items()}

_LEVELS = ["? :", "||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %"]
_PRECEDENCE = {symbol: level for level, row in enumerate(_LEVELS) for symbol in row.split()}
_PREFIX, _POSTFIX = len(_LEVELS), len(_LEVELS) + 1

_RESERVED = re.compile(
    r"""(u?(char|short|int|long)|bool|half|quad|float|double)(\d+(x\d+)?)?
    |auto|break|case|const|continue|default|do|else|enum|extern|for|goto|if|inline|register|main
    |restrict|return|signed|sizeof|static|struct|switch|typedef|union|unsigned|void|volatile|while
    |asm|typeof|true|false|global|local|constant|private|generic|kernel|uniform|pipe|complex
    |imaginary|vec_step|(read|write)_(only|write|image\w*|pipe|mem_fence)|\w+_t|[A-Z][A-Z_\d]{2,}
    |(ml|py|cl|as|convert|get|atom|atomic|memory|native|half|async|to|sub_group|work_group)_\w*
    |a?(sin|cos|tan)(h|pi)?|atan2(pi)?|cbrt|ceil|copysign|erfc?|exp(2|10|m1)?|fabs|fdim|floor|fma
    |fm(ax|in|od)|fract|frexp|hypot|ilogb|ldexp|[lt]gamma|lgamma_r|log(2|10|1p|b)?|mad(24|_hi|_sat)?
    |(max|min)(mag)?|modf|nan|nextafter|pow[nr]?|remainder|remquo|rint|rootn|round|r?sqrt|sincos
    |trunc|abs(_diff)?|(add|sub)_sat|r?hadd|clamp|c[lt]z|mul(24|_hi)|rotate|upsample|popcount|mix
    |degrees|radians|(smooth)?step|sign(bit)?|cross|dot|(fast_)?(distance|length|normalize)|any|all
    |is(equal|notequal|greater|less|finite|inf|nan|normal|ordered|unordered)\w*|(bit)?select
    |v(load|store)\w*|barrier|mem_fence|prefetch|shuffle2?|printf|bit_reverse|bitfield_\w+""",
    re.VERBOSE,
)

RECORDS: dict[str, DType] = {}
"""The structured dtypes met so far, by their names in C."""


def identifier(wish: str, taken: Container[str] = ()) -> str:
    """Return a C name close to `wish` that neither OpenCL C nor `taken` has a use for."""
    stem = re.sub(r"[^A-Za-z0-9_]", lambda found: f"u{ord(found[0]):04x}", wish).strip("_")
    if _RESERVED.fullmatch(stem) or not stem[:1].isalpha():
        stem = (
            f"{stem}_" if stem.isalnum() and stem[0].isalpha() and stem.islower() else f"v_{stem}"
        )
        stem = f"v_{stem}" if _RESERVED.fullmatch(stem) else stem
    return unused(stem, taken)


def unused(stem: str, taken: Container[str]) -> str:
    """Number `stem`, if need be, until it is not `taken`."""
    name, number = stem, 1
    while name in taken:
        number += 1
        name = f"{stem.rstrip('_')}_{number}"
    return name


def identifiers(code: str) -> list[str]:
    """List the names that occur in some C code."""
    return re.findall(r"\b[A-Za-z_]\w*", code)


def value_type(dtype: DType) -> str:
    """Name the type in which numbers of `dtype` are computed."""
    if dtype not in _VALUE_TYPES:
        raise _unsupported(dtype)
    return _VALUE_TYPES[dtype]


@functools.cache
def memory_type(dtype: DType) -> str:
    """Name the type of an array's element or a record's field."""
    if dtype in _MEMORY_TYPES:
        return _MEMORY_TYPES[dtype]
    if not dtype.names:
        raise _unsupported(dtype)
    fields = record_fields(dtype)
    layout = [
        (member, memory_type(kind.base), kind.shape, at) for member, kind, at in fields.values()
    ]
    digest = hashlib.sha256(repr((layout, dtype.itemsize)).encode()).hexdigest()
    RECORDS[name := f"ml_record_{digest[:8]}"] = dtype
    return name


def record_fields(dtype: DType) -> dict[str, tuple[str, DType, int]]:
    """Map a structured dtype's field names to their C name, dtype and offset."""
    found: dict[str, tuple[str, DType, int]] = {}
    fields: Any = dtype.fields
    for name in dtype.names or ():
        kind, offset, *_ = fields[name]
        found[name] = identifier(name, [member for member, _, _ in found.values()]), kind, offset
    return found


def alignment(dtype: DType) -> int:
    """Return the alignment that generated code assumes of elements of `dtype`."""
    if dtype.base in _MEMORY_TYPES or not dtype.base.names:
        return dtype.base.itemsize
    widest = max(alignment(kind) for _, kind, _ in record_fields(dtype.base).values())
    return math.gcd(widest, dtype.base.itemsize, 8)


@functools.cache
def has_gaps(dtype: DType) -> bool:
    """Tell whether records skip more than alignment calls for, as those of `a[["x", "z"]]` do.

    Such bytes may be the fields of another view, so copies must leave them alone.
    """
    fields = sorted(record_fields(dtype).values(), key=lambda field: field[2])
    end = 0
    for _, kind, offset in fields:
        if offset - end >= alignment(kind) or has_gaps(kind.base):
            return True
        end = offset + kind.itemsize
    return bool(fields) and dtype.itemsize - end >= max(alignment(n) for _, n, _ in fields)


def _unsupported(dtype: DType) -> RefusalError:
    return RefusalError(
        f"kernels cannot use the dtype {dtype}",
        "convert to a bool, integer, float, complex or structured dtype in native byte order",
    )


def type_name(type_: Leaf) -> str:
    """Name the type of a C variable."""
    match type_:
        case VectorType(dtype, count):
            return f"{value_type(dtype)}{count}"
        case Pointer(dtype, space):
            return f"__{space} {memory_type(dtype)} *"
        case ImageType(dimensions=dimensions, writable=writable):
            return f"__{'write' if writable else 'read'}_only image{dimensions}d_t"
    return value_type(type_.dtype)


def declare(type_text: str, name: str) -> str:
    """Put a type before a name."""
    return type_text + name if type_text.endswith("*") else f"{type_text} {name}"


def literal(value: Any, dtype: DType) -> str:
    """Spell a number that `dtype` holds exactly."""
    name = value_type(dtype)
    if dtype.kind == "b":
        return "true" if value else "false"
    if dtype.kind == "c":
        part = np.finfo(dtype).dtype
        return f"({name})({literal(value.real, part)}, {literal(value.imag, part)})"
    if dtype.kind == "f":
        if np.isfinite(value):
            return repr(float(value)) if name == "double" else f"{np.float32(value)!s}f"
        special = "NAN" if np.isnan(value) else "INFINITY" if value > 0 else "-INFINITY"
        return special if name == "float" else cast(name, special)
    if dtype.itemsize < 4:
        return cast(name, str(value))
    if value == limits(dtype)[0] < 0:
        return f"{name.upper()}_MIN"
    return str(value) + {"int": "", "uint": "u", "long": "L", "ulong": "UL"}[name]


def _precedence(code: str) -> int:
    """Find how tightly `code` holds together. Binary operators always have spaces around them."""
    depth, outside = 0, []
    for piece in re.split(r"([][()])", code):
        depth -= piece in (")", "]")
        if depth == 0:
            outside.append(piece)
        depth += piece in ("(", "[")
    outline = "".join(outside)
    has_prefix = re.match(r"[-!~*&]|\(\)[^.[]", outline)
    levels = [_PRECEDENCE[word] for word in outline.split() if word in _PRECEDENCE]
    return min(levels, default=_PREFIX if has_prefix else _POSTFIX)


def _operand(code: str, level: int) -> str:
    return code if _precedence(code) >= level else f"({code})"


def infix(left: str, symbol: str, right: str) -> str:
    """Join two expressions with a binary operator."""
    level = _PRECEDENCE[symbol]
    if symbol in ("|", "^", "&", "<<", ">>", "==", "!="):
        # Few readers remember how these rank, and compilers warn about them.
        level = _PREFIX - 1
    elif symbol == "||" and _PRECEDENCE["&&"] in (_precedence(left), _precedence(right)):
        level += 2
    return f"{_operand(left, level)} {symbol} {_operand(right, level + 1)}"


def prefix(symbol: str, code: str) -> str:
    """Apply a unary operator."""
    return symbol + _operand(code, _POSTFIX if code.startswith(symbol) else _PREFIX)


def postfix(code: str, suffix: str) -> str:
    """Select a member or an element."""
    return _operand(code, _POSTFIX) + suffix


def cast(type_text: str, code: str) -> str:
    """Convert with a C cast."""
    return f"({type_text}){_operand(code, _PREFIX)}"


def choose(condition: str, chosen: str, otherwise: str) -> str:
    """Make a conditional expression."""
    return f"{_operand(condition, 1)} ? {_operand(chosen, 1)} : {otherwise}"


def call(function: str, *arguments: str) -> str:
    """Make a call."""
    return f"{function}({', '.join(arguments)})"
