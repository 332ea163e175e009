"""Self-contained objects become shared objects without the linker, and the rest go to it."""

import ctypes
import platform

import llvmlite.binding as binding
import pytest

from manylane.compiler import llvm
from manylane.compiler.cpu import link
from manylane.compiler.cpu.elf import NeedsLinkerError, make_shared
from manylane.compiler.cpu.link import link_shared_object
from manylane.compiler.target import find_target

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 is handled")

TABLES = """
    @squares = internal constant [4 x i32] [i32 0, i32 1, i32 4, i32 9], align 1024
    @byte = internal constant i8 7
    @rows = internal constant [2 x ptr] [ptr @byte, ptr getelementptr (i32, ptr @squares, i64 3)]
    @exported = constant ptr @squares
    define internal i32 @halve(i32 %x) noinline nounwind {
      %real = sitofp i32 %x to double
      %half = fmul double %real, 0.5
      %whole = fptosi double %half to i32
      ret i32 %whole
    }
    define i32 @look_up(i32 %row) nounwind {
      %place = getelementptr ptr, ptr @rows, i32 %row
      %address = load ptr, ptr %place
      %byte = load i8, ptr %address
      %wide = zext i8 %byte to i32
      %result = call i32 @halve(i32 %wide)
      ret i32 %result
    }"""


def object_of(text, target="sse2"):
    machine = llvm.machine(find_target(target))
    return machine.emit_object(binding.parse_assembly(text, binding.create_context()))


def load(code, folder):
    (folder / "code.so").write_bytes(code)
    return ctypes.CDLL(folder / "code.so")


def test_distances_addresses_and_alignments_are_right(tmp_path):
    library = load(make_shared(object_of(TABLES)), tmp_path)
    assert [library.look_up(row) for row in (0, 1)] == [3, 4]
    squares = ctypes.c_void_p.in_dll(library, "exported").value
    assert squares % 1024 == 0
    assert list((ctypes.c_int * 4).from_address(squares)) == [0, 1, 4, 9]
    assert not hasattr(library, "halve")


@pytest.mark.parametrize(
    ("symbol", "body"),
    [
        ("declare i32 @atoi(ptr)", "call i32 @atoi(ptr @text)"),
        ("@variable = internal global i32 5", "load i32, ptr @variable"),
        ("@wide = internal constant i32 5, align 8192", "load volatile i32, ptr @wide"),
    ],
)
def test_anything_else_goes_to_the_linker(symbol, body, tmp_path):
    code = object_of(f"""{symbol}
        @text = internal constant [2 x i8] c"5\\00"
        define i32 @five() nounwind {{
          %five = {body}
          ret i32 %five
        }}""")
    with pytest.raises(NeedsLinkerError):
        make_shared(code)
    assert load(link_shared_object(code, is_native=True), tmp_path).five() == 5


def test_other_processors_go_to_the_linker():
    with pytest.raises(NeedsLinkerError):
        make_shared(object_of(TABLES, "neon"))


def test_system_libraries_are_found_after_an_upgrade_has_replaced_them(tmp_path, monkeypatch):
    before = link._system_libraries.__wrapped__()
    lines = link._MAPS.read_text().splitlines()
    (tmp_path / "maps").write_text("".join(f"{line} (deleted)\n" for line in lines))
    monkeypatch.setattr(link, "_MAPS", tmp_path / "maps")
    assert before and link._system_libraries.__wrapped__() == before
