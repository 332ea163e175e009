"""Hunters of the compiler's parsers, which run in this process."""

import io
import signal
import traceback
from collections.abc import Callable, Iterable
from random import Random
from typing import TypeVar

import llvmlite.binding as binding

from fuzz.parsers.inputs import (
    SOURCE,
    damaged,
    damaged_binary,
    damaged_text,
    metadata_size,
    valid_binary,
)
from manylane.compiler.binary import InvalidBinaryError, ProgramBinary
from manylane.compiler.frontend import OptionError, build_program
from manylane.compiler.frontend.options import SWITCHES, Stage, parse_options
from manylane.compiler.ir import ParseError, parse_module
from manylane.compiler.native import compile_kernel
from manylane.compiler.server.protocol import ProtocolError, framed, read_request

_SECONDS = 2  # Of this process's own time, for one input.
_OPTIONS = (*SWITCHES, "-D A=1", "-DF(x,y)='a'", '-I "a b"', "-U X", "-x clc++", "-cl-std=CL3.0")

Input = TypeVar("Input")


def hunt(parse: Callable[[Input], object], refusal: type[Exception], cases: Iterable[Input]) -> int:
    """Return how many cases parse. Any error but the refusal is a fault, and so is a hang."""

    def give_up(*_: object) -> None:
        raise TimeoutError

    accepted, previous = 0, signal.signal(signal.SIGVTALRM, give_up)
    try:
        for case in cases:
            signal.setitimer(signal.ITIMER_VIRTUAL, _SECONDS)
            try:
                parse(case)
                accepted += 1
            except refusal:
                continue
            except Exception:
                raise AssertionError(f"{case!r}\n{traceback.format_exc()}") from None
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)
    return accepted


def hunt_options(random: Random, count: int) -> int:
    """Damage strings of build and link options."""
    texts = (" ".join(random.choices(_OPTIONS, k=random.randint(1, 5))) for _ in range(count))
    cases = ((damaged_text(random, text), random.choice(list(Stage))) for text in texts)
    return hunt(lambda case: parse_options(*case), OptionError, cases)


def hunt_ir(random: Random, count: int) -> int:
    """Damage the IR of one kernel: as clang writes it, with debug records, and vectorised."""
    texts = [str(binding.parse_bitcode(build_program(SOURCE, each).bitcode)) for each in ("", "-g")]
    program = ProgramBinary.from_bytes(valid_binary())
    texts.append(compile_kernel(program, "k", "sse2", "tier=quick local=8", "ir").code.decode())
    texts = ["\n".join(n for n in text.split("\n") if not n.startswith("!")) for text in texts]
    cases = (damaged_text(random, random.choice(texts)) for _ in range(count))
    return hunt(parse_module, ParseError, cases)


def hunt_binaries(random: Random, count: int) -> int:
    """Damage the metadata of a program binary."""
    cases = (damaged_binary(random, metadata_size()) for _ in range(count))
    return hunt(ProgramBinary.from_bytes, InvalidBinaryError, cases)


def hunt_requests(random: Random, count: int) -> int:
    """Damage the bytes of a request to the compile server."""
    fields = [b"version", b"build", b"-w", b"source", bytes(16), b"", b"/", b""]
    request = framed(b"".join(map(framed, fields)))
    cases = (damaged(random, request) for _ in range(count))
    return hunt(lambda case: read_request(io.BytesIO(case)), ProtocolError, cases)
