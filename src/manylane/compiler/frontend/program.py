"""Building, compiling and linking, as the OpenCL calls of those names define them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import llvmlite.binding as llvm

from manylane.compiler.binary import BinaryType, ProgramBinary
from manylane.compiler.frontend.checks import check_executable
from manylane.compiler.frontend.clang import clean_source, run_clang
from manylane.compiler.frontend.errors import BuildError, SymbolError
from manylane.compiler.frontend.metadata import describe_kernels
from manylane.compiler.frontend.options import Options, Stage, parse_options
from manylane.compiler.frontend.outline import Outline
from manylane.compiler.frontend.samplers import define_samplers
from manylane.compiler.frontend.variables import constructors, gather_variables

SOURCE_NAME = "<source>"


def build_program(source: bytes | str, options: str = "", name: str = SOURCE_NAME) -> ProgramBinary:
    """Make an executable from one source, which the log calls `name`, or raise BuildError."""
    text = source.encode() if isinstance(source, str) else source
    try:
        return make_executable(compile_program(text, options, name=name, is_whole=True))
    except SymbolError:
        # Fail once more, with the debug information that lets the log point at a line.
        located = compile_program(text, f"-g {options}", name=name)
        make_executable(located, {name: clean_source(text)})
        raise


def compile_program(
    source: bytes | str,
    options: str = "",
    headers: Mapping[str, bytes] | None = None,
    name: str = SOURCE_NAME,
    is_whole: bool = False,
) -> ProgramBinary:
    """Make an object. Embedded headers are found before any file of the same name.

    `is_whole` promises that nothing will be linked with it.
    """
    parsed = parse_options(options)
    text = source.encode() if isinstance(source, str) else source
    compilation = run_clang(text, parsed, name, headers or {})

    def compile_with(addition: str) -> bytes:
        quietly = parse_options(f"{options} -w")
        whole = clean_source(text) + addition.encode()
        return run_clang(whole, quietly, name, headers or {}).bitcode

    bitcode = compilation.bitcode
    may_sample = not is_whole or b"read_image" in bitcode
    return ProgramBinary(
        define_samplers(bitcode, compile_with) if may_sample else bitcode,
        BinaryType.OBJECT,
        options=options,
        optimise=not parsed.has("-cl-opt-disable"),
        denormals_are_zero=parsed.has("-cl-denorms-are-zero"),
        fast_math=_asks_for_fast_math(parsed),
        finite_math=parsed.has("-cl-fast-relaxed-math", "-cl-finite-math-only"),
        debug=parsed.has("-g"),
        correctly_rounded_division=parsed.has("-cl-fp32-correctly-rounded-divide-sqrt"),
        robust=parsed.has("-manylane-robust"),
        log=compilation.log,
        included=tuple(compilation.included),
    )


def link_programs(inputs: Sequence[ProgramBinary], options: str = "") -> ProgramBinary:
    """Join objects and libraries into an executable, or with -create-library a library.

    Maths is relaxed only as far as every input allows. The link options that relax it further
    are permissions, of which only -cl-denorms-are-zero is taken up.
    """
    parsed = parse_options(options, Stage.LINK)
    library = ProgramBinary(
        _link_bitcode([program.bitcode for program in inputs]),
        BinaryType.LIBRARY,
        optimise=all(program.optimise for program in inputs),
        denormals_are_zero=parsed.has("-cl-denorms-are-zero")
        or all(program.denormals_are_zero for program in inputs),
        fast_math=all(program.fast_math for program in inputs),
        finite_math=all(program.finite_math for program in inputs),
        debug=any(program.debug for program in inputs),
        correctly_rounded_division=any(program.correctly_rounded_division for program in inputs),
        robust=parsed.has("-manylane-robust") or any(program.robust for program in inputs),
    )
    return library if parsed.has("-create-library") else make_executable(library)


def make_executable(
    program: ProgramBinary, texts: Mapping[str, bytes] | None = None
) -> ProgramBinary:
    """Check that an object or library is complete, and describe its kernels.

    The log of a failure may quote `texts`, which holds sources by their names.
    """
    if program.type is BinaryType.EXECUTABLE:
        return program
    outline = Outline(_parse(program.bitcode, llvm.create_context()))
    try:
        kernels = describe_kernels(outline)
        check_executable(outline, [*outline.kernels, *constructors(outline)], texts or {})
    except BuildError as error:
        raise type(error)(program.log + error.log) from None
    if block := gather_variables(outline):
        program = replace(program, bitcode=block.bitcode, globals_size=block.size)
    return replace(program, type=BinaryType.EXECUTABLE, kernels=kernels)


def _asks_for_fast_math(options: Options) -> bool:
    return options.has("-cl-fast-relaxed-math", "-cl-unsafe-math-optimizations")


def _parse(bitcode: bytes, context: llvm.ContextRef) -> llvm.ModuleRef:
    try:
        return llvm.parse_bitcode(bitcode, context)
    except RuntimeError as error:
        raise BuildError(f"error: the program binary holds no valid code: {error}") from None


def _link_bitcode(inputs: Sequence[bytes]) -> bytes:
    context = llvm.create_context()
    whole, *others = modules = [_parse(bitcode, context) for bitcode in inputs]
    for module in modules:
        # An inline function from a header is defined by every object that includes it.
        for function in module.functions:
            is_inline = any(b"inlinehint" in attribute for attribute in function.attributes)
            if is_inline and not function.is_declaration and function.linkage.name == "external":
                function.linkage = "weak_odr"
    try:
        for module in others:
            whole.link_in(module)
    except RuntimeError as error:
        raise BuildError(f"error: {error}") from None
    return bytes(whole.as_bitcode())
