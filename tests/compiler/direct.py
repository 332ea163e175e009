"""Runs kernels through the compiler alone, so that a test can name any variant."""

import ctypes
import functools
import mmap
from dataclasses import dataclass

import numpy as np

from manylane.compiler.binary import ArgumentKind
from manylane.compiler.cpu.plan import Reason
from manylane.compiler.frontend import build_program
from manylane.compiler.machine import runnable_targets
from manylane.compiler.native import compile_kernel
from manylane.compiler.zig import memory_file

SMALL = "no-offset small-ids small-buffers"
_LIBRARIES = []


TARGETS = list(runnable_targets())
program = functools.cache(build_program)


@dataclass
class Local:
    size: int


class _Kernel(ctypes.Structure):
    _fields_ = (
        ("abi", ctypes.c_uint64),
        ("scratch_size", ctypes.CFUNCTYPE(ctypes.c_uint64, ctypes.c_void_p)),
        ("run", ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 4, *[ctypes.c_uint64] * 2)),
    )


def listing(source, facts, target="avx512", emit="ir", options=""):
    """The text of the only kernel, and the compiler's remarks."""
    binary = program(source, options)
    code = compile_kernel(binary, next(iter(binary.kernels)), target, facts, emit)
    return code.code.decode(), " ".join(code.remarks)


def fenced(array, at_start=False):
    """A copy whose last, or first, byte is next to a page that cannot be touched."""
    page = mmap.PAGESIZE
    size = -(-array.nbytes // page) * page
    region = np.frombuffer(mmap.mmap(-1, size + 2 * page), np.uint8)
    for start in (0, page + size):
        address = ctypes.c_void_p(region.ctypes.data + start)
        assert ctypes.CDLL(None).mprotect(address, ctypes.c_size_t(page), 0) == 0
    first = page if at_start else page + size - array.nbytes
    view = region[first : first + array.nbytes].view(array.dtype).reshape(array.shape)
    view[...] = array
    return view


def execute(source, size, local, arguments, facts="", target=TARGETS[0], options="", offset=()):
    """Run the only kernel in place, a few groups to a call. Return the compiler's remarks."""
    binary = program(source, options)
    name, info = next(iter(binary.kernels.items()))
    library = memory_file()
    _LIBRARIES.append(library)  # It stays open: a path that came again would not be reloaded.
    code = compile_kernel(binary, name, target, facts)
    library.write(code.code)
    library.flush()
    kernel = _Kernel.in_dll(ctypes.CDLL(f"/proc/self/fd/{library.fileno()}"), "manylane_kernel")

    block, local_bytes = _pages(info.arguments_size), 0
    for argument, value in zip(info.arguments, arguments, strict=True):
        if argument.kind is ArgumentKind.LOCAL:
            value, local_bytes = np.uint64(local_bytes), local_bytes + -(-value.size // 128) * 128
        elif argument.kind is not ArgumentKind.VALUE:
            value = np.uint64(value.ctypes.data)
        block[argument.offset :][: argument.size] = np.frombuffer(value.tobytes(), np.uint8)

    sizes, locals_ = ((*each, 1, 1)[:3] for each in (size, local))
    counts = [-(-whole // part) for whole, part in zip(sizes, locals_, strict=True)]
    fields = [*sizes, *locals_, *counts, *(*offset, 0, 0, 0)[:3], len(size), local_bytes, 0, 0]
    launch = np.array(fields, np.uint64)
    memories = [block, launch, _pages(local_bytes), _pages(kernel.scratch_size(launch.ctypes.data))]
    total = int(np.prod(counts))
    step = max(total * 2 // 3, 1)
    for first in range(0, total, step):
        kernel.run(*(each.ctypes.data for each in memories), first, min(first + step, total))
    return code.remarks


def agree(source, size, local, arguments, facts=SMALL, tiers=("best",), targets=None, **more):
    """Check that vector code gives the scalar path's bits, and return its arrays.

    Every array lies against a guard page, so that a stray access crashes.
    """
    if all(whole % part == 0 for whole, part in zip(size, local, strict=True)):
        facts += " local=" + ",".join(map(str, local))
    for target in targets or TARGETS[:1]:
        results, variants = [], ["tier=scalar", *(f"tier={tier} {facts}" for tier in tiers)]
        for variant in variants:
            values = [fenced(each) if np.ndim(each) else each for each in arguments]
            remarks = execute(source, size, local, values, variant, target, **more)
            if Reason.LOOKUPS.value in remarks and "tier=best" in variant:
                variants.append(f"tier=opposite {facts}")  # That one has the gathers.
            results.append([each for each in values if np.ndim(each)])
        for arrays in results[1:]:
            for actual, expected in zip(arrays, results[0], strict=True):
                np.testing.assert_array_equal(actual, expected)
    return results[0]


def _pages(size):
    return np.frombuffer(mmap.mmap(-1, size + 1), np.uint8)
