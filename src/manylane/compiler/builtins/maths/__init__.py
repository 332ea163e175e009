"""The maths functions of OpenCL C, written as scalar code that vectorises with its caller."""

from . import basic, hyperbolic, inverse_trigonometry, native, powers, precise, remainders, special
from .clang_forms import replace_clang_forms
from .constant_powers import expand_constant_powers

__all__ = [
    "basic",
    "expand_constant_powers",
    "hyperbolic",
    "inverse_trigonometry",
    "native",
    "powers",
    "precise",
    "remainders",
    "replace_clang_forms",
    "special",
]
