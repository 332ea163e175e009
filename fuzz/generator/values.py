"""Expressions of every arithmetic type, defined for all values of their operands."""

import re
from collections.abc import Callable
from dataclasses import replace

from fuzz.generator import indices, places
from fuzz.generator.datatypes import INT, SHORT, UCHAR, UINT, Type
from fuzz.generator.scope import Scope
from fuzz.generator.tree import Node, value

Production = Callable[[Scope, Type], Node | None]

MAX_DEPTH = 3
FLOATS = (0.0, 1.0, -1.0, 0.5, 3.0, -2.75, 0.1, 1000.5, 1e-3, 1e10)

# In these tables all operands have the result's type, which `{T}` names.
WRAPPING = ("$0 + $1", "$0 + $1", "$0 - $1", "$0 * $1", "$0 * $1 + $2", "$0 << $1", "-$0")
INTEGER = (
    "$0 ^ $1",
    "$0 & $1",
    "$0 | $1",
    "~$0",
    "$0 >> $1",
    "$0 >> 3",
    "$0 / ({T})7",
    "$0 % ({T})10",
    "$0 / (($1 & ({T})63) + ({T})1)",
    "min($0, $1)",
    "max($0, $1)",
    "rotate($0, $1)",
    "mul_hi($0, $1)",
    "add_sat($0, $1)",
    "sub_sat($0, $1)",
    "hadd($0, $1)",
    "clz($0)",
    "popcount($0)",
    "bitselect($0, $1, $2)",
)
SCALAR_INTEGER = ("$1 > 0 ? $0 / $1 : $0", "$1 > 0 ? $0 % $1 : $1")
# Tests of unsigned arithmetic, which LLVM turns into intrinsics that have two results.
OVERFLOWS = (
    "($0 | ({T})1) * $1 / ($0 | ({T})1) != $1",
    "~({T})0 / ($0 | ({T})1) < $1",
    "$0 + $1 < $0",
    "$0 - $1 > $0",
)
EXACT_FLOAT = (
    "$0 + $1",
    "$0 - $1",
    "$0 * $1",
    "$0 * $1 + $2",
    "-$0",
    "fma($0, $1, $2)",
    "fabs($0)",
    "floor($0)",
    "rint($0)",
    # Adding zero hides the sign of a zero, which these may pick freely.
    "fmin($0, $1) + ({T})0",
    "fmax($0, $1) + ({T})0",
)
# The bits of these differ between devices, but not between the variants of one.
INEXACT_FLOAT = (
    "$0 / $1",
    "mad($0, $1, $2)",
    "sqrt(fabs($0))",
    "rsqrt(fabs($0))",
    "exp($0)",
    "log(fabs($0))",
    "sin($0)",
    "pow(fabs($0), $1)",
    "atan2($0, $1)",
    "fmod($0, $1)",
    "tanh($0)",
)


def expression(scope: Scope, type_: Type) -> Node:
    """Return a value of this type."""
    leaf = scope.depth >= MAX_DEPTH or scope.chance(0.2 + 0.25 * scope.depth)
    inner = scope.operand().same_for_all(scope.chance(0.08))
    return scope.produce(LEAVES if leaf else OPERATIONS, inner, type_)


def condition(scope: Scope) -> Node:
    """Return a test on ids or on data."""
    inner = scope.operand()
    if scope.depth < MAX_DEPTH and scope.chance(0.15):
        template = scope.random.choice(["($0 && $1)", "($0 || $1)", "(!$0 && $1)"])
        return value(INT, template, condition(inner), condition(inner))
    if scope.in_kernel and scope.chance(0.1):
        return places.loaded_bound(inner)
    if scope.chance(0.55):
        return indices.comparison(scope)
    if scope.chance(0.5):
        return value(
            INT, f"(($0 & {scope.random.choice([1, 3, 6])}) != 0)", expression(inner, UINT)
        )
    type_ = scope.random.choice(scope.world.types).times(1)
    template = f"($0 {scope.random.choice(['<', '>=', '>', '!='])} $1)"
    return value(INT, template, expression(inner, type_), expression(inner, type_))


def convert(scope: Scope, node: Node, type_: Type) -> Node:
    """Bring a value or a place to another type, and to another width by a swizzle."""
    source = node.type
    assert source
    if source.width != type_.width:
        lanes = "".join(f"{scope.random.randrange(source.width):x}" for _ in range(type_.width))
        source = source.times(type_.width)
        is_scalar = node.type == source.times(1)
        node = value(source, f"(({source})($0))" if is_scalar else f"($0).s{lanes}", node)
    if source == type_:
        return value(type_, "$0", node)
    if not type_.is_float and (source.is_float or scope.chance(0.15)):
        return value(type_, f"convert_{type_}_sat($0)", node)
    return value(type_, f"convert_{type_}($0)" if type_.width > 1 else f"({type_})$0", node)


def wrapping(type_: Type, template: str) -> str:
    """Return the template, computed without a sign so that overflow is defined."""
    if type_.is_float or (type_.kind == "u" and (type_.bits >= 32 or type_.width > 1)):
        return f"({template})"
    if type_.width > 1:
        return f"as_{type_}({_each_operand(template, f'as_{type_.unsigned}(@)')})"
    wide = type_.unsigned if type_.bits > 32 else UINT
    return f"({type_})({_each_operand(template, f'({wide})@')})"


def _each_operand(template: str, wrapper: str) -> str:
    return re.sub(r"\$\d", lambda match: wrapper.replace("@", match[0]), template)


def _apply(scope: Scope, type_: Type, template: str) -> Node:
    operands = [expression(scope, type_) for _ in set(re.findall(r"\$\d", template))]
    return value(type_, template.format(T=type_), *operands)


def _constant(scope: Scope, type_: Type) -> Node:
    if type_.is_float:
        return value(type_, type_.literal(scope.random.choice(FLOATS)))
    choices = [0, *indices.CONSTANTS, *type_.bounds, scope.random.randint(*type_.bounds)]
    return value(type_, type_.literal(min(scope.random.choice(choices), type_.bounds.high)))


def _variable(scope: Scope, type_: Type) -> Node | None:
    candidates = scope.readable
    if scope.chance(0.7):
        candidates = [variable for variable in candidates if variable.type == type_] or candidates
    if not candidates:
        return None
    return convert(scope, places.element(scope, scope.random.choice(candidates)), type_)


def _index(scope: Scope, type_: Type) -> Node:
    return convert(scope, indices.index(scope), type_)


def _memory(load: Production) -> Production:
    """Make a production of a load, which only the kernel itself can make."""

    def production(scope: Scope, type_: Type) -> Node | None:
        node = load(scope.address(), type_) if scope.in_kernel else None
        return node and convert(scope, node, type_)

    return production


def _arithmetic(scope: Scope, type_: Type) -> Node:
    if type_.is_float:
        return _apply(scope, type_, f"({scope.random.choice(EXACT_FLOAT)})")
    return _apply(scope, type_, wrapping(type_, scope.random.choice(WRAPPING)))


def _function(scope: Scope, type_: Type) -> Node | None:
    if type_.is_float:
        template = f"({scope.random.choice(INEXACT_FLOAT)})"
        return None if scope.world.portable else _apply(scope, type_, template)
    template = scope.random.choice(INTEGER + (SCALAR_INTEGER if type_.width == 1 else ()))
    promoted = type_.bits < 32 and type_.width == 1
    return _apply(scope, type_, f"({type_})({template})" if promoted else f"({template})")


def _overflow_test(scope: Scope, type_: Type) -> Node | None:
    if type_.is_float or (type_.bits < 32 and type_.width == 1):  # These would be promoted.
        return None
    result = f"as_{type_}" if type_.width > 1 else f"({type_})"
    test = _apply(scope, type_.unsigned, f"{result}({scope.random.choice(OVERFLOWS)})")
    return replace(test, type=type_)


def _conversion(scope: Scope, type_: Type) -> Node:
    return convert(scope, expression(scope, scope.random.choice(scope.world.types)), type_)


def _choice(scope: Scope, type_: Type) -> Node:
    if type_.width > 1 and scope.chance(0.5):
        return _apply(scope, type_, "select($0, $1, $2 < $0)")
    arms = expression(scope, type_), expression(scope, type_)
    return value(type_, f"({type_})($0 ? $1 : $2)", condition(scope), *arms)


def _vector(scope: Scope, type_: Type) -> Node | None:
    if type_.width == 1:
        return None
    widths = [1, 2] if type_.width == 3 else [type_.width // 2] * 2
    return value(type_, f"({type_})($0, $1)", *(expression(scope, type_.times(w)) for w in widths))


LEAVES: dict[Production, float] = {
    _constant: 2,
    _variable: 8,
    _index: 2,
    _memory(places.input_load): 3,
    _memory(lambda scope, type_: places.fields_load(scope, type_.times(1))): 0.7,
    _memory(lambda scope, _: places.fields_load(scope, scope.random.choice([UCHAR, SHORT]))): 0.7,
    _memory(lambda scope, _: places.guarded_load(scope)): 1.2,
    _memory(lambda scope, _: places.owned_memory(scope)): 1.2,
    _memory(lambda scope, _: places.shared_load(scope)): 8,
}
OPERATIONS: dict[Production, float] = {
    _arithmetic: 5,
    _function: 3,
    _overflow_test: 0.7,
    _conversion: 1.5,
    _choice: 1.5,
    _vector: 2,
}
