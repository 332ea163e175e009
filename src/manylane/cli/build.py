"""`manylane build`: compile a file without running it."""

from dataclasses import replace
from pathlib import Path

import click

from manylane.compiler.binary import MAGIC, InvalidBinaryError, ProgramBinary
from manylane.compiler.errors import CompileError
from manylane.tools.targets import default_facts, host_target


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--options", default="", help="Build options, as for clBuildProgram.")
@click.option("--emit", type=click.Choice(["ir", "asm"]), help="Print each kernel's final code.")
@click.option("--report", is_flag=True, help="Annotate the source with what became of it.")
@click.option("--target", help="avx512, avx2, sse2, neon or sm_NN.  [default: this CPU]")
@click.option("--kernel", "names", multiple=True, help="Only this kernel; may be repeated.")
@click.option("--variant", default="", help="Facts about the launch, such as 'local=64 no-offset'.")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the portable program binary here, or with --emit or --report the listing.",
)
def build(
    file: Path,
    options: str,
    emit: str | None,
    report: bool,
    target: str | None,
    names: tuple[str, ...],
    variant: str,
    output: Path | None,
) -> None:
    """Compile FILE, which is OpenCL C or a program binary, and print remarks on each kernel."""
    from manylane.compiler.frontend import BuildError

    if output and output.exists() and output.samefile(file):
        raise click.UsageError(f"the output would overwrite the input, {file}")
    if report and emit:
        raise click.UsageError("give either --report or --emit")
    try:
        program = _load(file, f"-g {options}" if report else options)
        if report:
            result = _report(program, names, target or host_target(), variant)
        elif output and not emit:
            result = program.to_bytes()
        else:
            result = _compile(program, names, target or host_target(), variant, emit)
        if output:
            output.write_bytes(result)
        elif emit or report:
            click.echo(result, nl=False)
    except BuildError as error:
        click.echo(error.log.rstrip(), err=True)
        raise SystemExit(1) from None
    except (CompileError, InvalidBinaryError, OSError) as error:
        raise click.ClickException(str(error)) from None


def _load(file: Path, options: str) -> ProgramBinary:
    from manylane.compiler.frontend import build_program, make_executable
    from manylane.compiler.frontend.options import parse_options

    contents = file.read_bytes()
    if contents.startswith(MAGIC) and b"\0" in contents[: len(MAGIC) + 4]:
        program = make_executable(ProgramBinary.from_bytes(contents))
        is_robust = program.robust or parse_options(options).has("-manylane-robust")
        return replace(program, robust=is_robust)
    program = build_program(contents, options, name=str(file))
    click.echo(program.log, err=True, nl=False)
    return program


def _compile(
    program: ProgramBinary, names: tuple[str, ...], target: str, variant: str, emit: str | None
) -> bytes:
    """Make the kernels' native code. Remarks go to standard error if a listing is wanted."""
    from manylane.compiler.native import compile_kernel

    listings = []
    for name in _chosen(program, names):
        facts = f"{default_facts(program.kernels[name])} {variant}"
        native = compile_kernel(program, name, target, facts, emit or "object")
        listings.append(native.code)
        for remark in native.remarks or ["compiled"]:
            click.echo(f"{name} ({target}): {remark}", err=bool(emit))
    return b"\n".join(listings)


def _report(program: ProgramBinary, names: tuple[str, ...], target: str, variant: str) -> bytes:
    from manylane.tools.report import explain

    reports = (f"{explain(program, name, target, variant)}\n" for name in _chosen(program, names))
    return "\n".join(reports).encode(errors="replace")


def _chosen(program: ProgramBinary, names: tuple[str, ...]) -> tuple[str, ...]:
    if unknown := [name for name in names if name not in program.kernels]:
        known = ", ".join(program.kernels) or "none"
        raise CompileError(f"there is no kernel '{unknown[0]}'; the program has: {known}")
    if not program.kernels:
        click.echo("The program has no kernels.", err=True)
    return names or tuple(program.kernels)
