"""Gives clang's own maths built-ins, such as `__builtin_sinf`, the library's code.

clang makes LLVM intrinsics of them. A CPU would call libm for each lane, and a GPU has no libm.
"""

from ...ir import Builder, Function, Instruction, Parameter, Type, Value, types
from ...ir.nodes import poison
from ..core.kinds import FLOATS, INT
from ..core.mangling import Declared, Signature
from ..core.registry import emit_body, find_builtin
from ..core.scope import defining, scope

_SAME_NAME = "exp exp2 exp10 log log2 log10 pow sin cos tan asin acos atan atan2 sinh cosh tanh"
_FUNCTIONS = {f"llvm.{name}": name for name in _SAME_NAME.split()} | {"llvm.powi": "pown"}
_WITH_SECOND_RESULT = {f"llvm.{name}": name for name in ("frexp", "modf", "sincos")}
_TO_INTEGER = {f"llvm.{width}{name}": name for width in ("l", "ll") for name in ("rint", "round")}
_KINDS = {kind.type: kind for kind in (*FLOATS, INT)}


def replace_clang_forms(function: Function) -> None:
    """Call the library in place of each such intrinsic.

    Before:  %y = call float @llvm.sin(float %x)
    After:   %y = call float @clang.sin.float.1(float %x)
    """
    for each in function.find("call", "frem"):
        is_numeric = each.operands and each.operands[0].type.scalar in _KINDS
        if is_numeric and (replacement := _replacement(Builder.before(function, each), each)):
            each.erase(replacement)


def _replacement(builder: Builder, call: Instruction) -> Value | None:
    if name := "fmod" if call.opcode == "frem" else _FUNCTIONS.get(call.callee):
        return _call(builder, name, list(call.operands), [_declared(v.type) for v in call.operands])
    x = call.operands[0]
    if name := _TO_INTEGER.get(call.callee):
        return builder.cast("fptosi", _call(builder, name, [x], [_declared(x.type)]), call.type)
    if name := _WITH_SECOND_RESULT.get(call.callee):
        type = types.member(call.type, 1)[0]
        place = builder.alloca(type)
        first = _call(builder, name, [x, place], [_declared(x.type), _declared(type, True)])
        pair = builder.with_field(poison(call.type), first, 0)
        return builder.with_field(pair, builder.load(type, place), 1)
    return None


def _declared(type: Type, is_pointer: bool = False) -> Declared:
    return Declared(_KINDS[type.scalar], type.lanes, is_pointer)


def _call(builder: Builder, name: str, arguments: list[Value], kinds: list[Declared]) -> Value:
    """Call a copy of a built-in, as the program may define the one with the mangled name."""
    symbol, type = f"clang.{name}.{kinds[0].kind}.{kinds[0].width}", arguments[0].type
    if symbol not in scope().module.functions:
        signature = Signature(name, tuple(kinds))
        entry = find_builtin(signature)
        assert entry is not None
        function = Function(symbol, type, [Parameter(each.type) for each in arguments])
        with defining(function):
            emit_body(function, signature, entry)
    return builder.call(symbol, type, *arguments)
