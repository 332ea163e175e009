"""Gives program-scope samplers their values where clang does not.

clang puts a sampler's bits wherever it is passed or assigned, and never defines the variable. In
`wraps ? repeating : clamping` it loads from that variable all the same.

Before:  %s = load target("spirv.Sampler"), ptr addrspace(2) @clamping
After:   %s = call target("spirv.Sampler") @__translate_sampler_initializer(i32 20)
"""

import re
from collections.abc import Callable

import llvmlite.binding as llvm

from manylane.compiler.frontend.checks import source_name
from manylane.compiler.frontend.errors import BuildError

_TYPE = 'target("spirv.Sampler")'
_LOAD = re.compile(rf"load {re.escape(_TYPE)}, ptr (?:addrspace\(\d\) )?@(\w+),.*")
_PROBE = re.compile(r"^define .*__manylane_sampler_(\d+)_[^}]*?(call .*_initializer\(.*?\))", re.M)
_PROBE_DEFINITION = re.compile(r"^define .*__manylane_sampler_\d+_[^}]*}", re.M)


def define_samplers(bitcode: bytes, compile_with: Callable[[str], bytes]) -> bytes:
    """Replace loads of samplers. `compile_with` compiles the source again, with a text added."""
    variables = llvm.parse_bitcode(bitcode, llvm.create_context()).global_variables
    names = [each.name for each in variables if str(each.global_value_type) == _TYPE]
    if not names:
        return bitcode
    if inner := next((name for name in names if "." in name), None):  # No probe can name it.
        function, variable = inner.split(".")[:2]
        raise BuildError(
            f"error: '{function}' chooses among its own `constant` samplers, such as "
            f"'{variable}': declare them `const`, or outside the function\n"
        )
    probes = "\nvoid __manylane_use(sampler_t);" + "".join(
        f"\nvoid __manylane_sampler_{number}_(void) {{ __manylane_use({source_name(name)}); }}"
        for number, name in enumerate(names)
    )
    text = str(llvm.parse_bitcode(compile_with(probes), llvm.create_context()))
    calls = {names[int(number)]: call for number, call in _PROBE.findall(text)}
    text = _LOAD.sub(lambda load: calls.get(load[1], load[0]), text)
    text = _PROBE_DEFINITION.sub("", text)  # another object may have the same
    return bytes(llvm.parse_assembly(text, llvm.create_context()).as_bitcode())
