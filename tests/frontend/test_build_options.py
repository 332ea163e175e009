"""Option strings: how they split, which are accepted, and what they do to a program."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from manylane.compiler.frontend import BuildError, OptionError, build_program
from manylane.compiler.frontend.options import SWITCHES, Stage, parse_options, split_words


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("  -w\t-g\r\n", ["-w", "-g"]),
        ('-I "a b" -I"c d"', ["-I", "a b", "-Ic d"]),
        ("-I 'a b' -I c\\ d", ["-I", "a b", "-I", "c d"]),
        ('-DSUM="1 + 2" "-DX=3 + 4"', ["-DSUM=1 + 2", "-DX=3 + 4"]),
        (r'-DTEXT=\"hi\n\" -DMORE="\"a b\""', [r'-DTEXT="hi\n"', '-DMORE="a b"']),
        (r"-DA='a' -DB=' ' -DC='\n' -DD='\''", ["-DA='a'", "-DB=' '", r"-DC='\n'", r"-DD='\''"]),
        ("-I /home/o'brien", ["-I", "/home/o'brien"]),
    ],
)
def test_words(text, words):
    assert split_words(text) == words


@pytest.mark.parametrize(
    ("text", "stage", "reason"),
    [
        ("-cl-fast-math", Stage.COMPILE, "unknown build option '-cl-fast-math'"),
        ("-load plugin.so", Stage.COMPILE, "unknown build option '-load'"),
        ("-Wp,-MD,file", Stage.COMPILE, "unknown build option"),
        ("-create-library", Stage.COMPILE, "unknown build option"),
        ("-cl-std=CL1.5", Stage.COMPILE, "not one of CL1.0"),
        ("-x c", Stage.COMPILE, "not cl or clc"),
        ("-w -D", Stage.COMPILE, "-D needs a value"),
        ("-D -w", Stage.COMPILE, "needs the name of a macro"),
        ('-I "open', Stage.COMPILE, "not closed"),
        ("-DX", Stage.LINK, "unknown link option '-DX'"),
        ("-enable-link-options", Stage.LINK, "needs -create-library"),
    ],
)
def test_refusals(text, stage, reason):
    with pytest.raises(OptionError, match=reason):
        parse_options(text, stage)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*"\"'\\ \n=@aD", "-D", "-I", "-x", "-W", "-cl-std=", "-o"])))
def test_no_text_reaches_clang_as_another_option(pieces):
    try:
        options = parse_options("".join(pieces))
    except OptionError:
        return
    assert all(word[:2] in ("-D", "-W") for word in options.clang_arguments)


def test_clang_takes_every_switch_and_other_drivers_are_tolerated():
    switches = [name for name, switch in SWITCHES.items() if Stage.COMPILE in switch.stages]
    foreign = "-cl-nv-verbose -cl-nv-maxrregcount=32 -cl-intel-greater-than-4GB-buffer-required -O3"
    source = (
        "#if __FAST_RELAXED_MATH__\nkernel void k() { char a[sizeof 1.0 == 4 ? 1 : -1]; }\n#endif"
    )
    program = build_program(source, " ".join([*switches, foreign]))
    assert list(program.kernels) == ["k"]
    assert program.fast_math and program.finite_math and program.denormals_are_zero
    assert program.debug and program.correctly_rounded_division and not program.optimise


def test_macros_and_folders(tmp_path):
    (tmp_path / "my headers").mkdir()
    (tmp_path / "my headers" / "size.h").write_text("#define DEPTH 5")
    source = """#include <size.h>
        kernel __attribute__((reqd_work_group_size(WIDTH, TWICE(FLAG), DEPTH))) void k() {}"""
    options = f'-D WIDTH="1 + 2" -DFLAG -DTWICE(x)=2*x -I "{tmp_path}/my headers"'
    assert build_program(source, options).kernels["k"].required_size == (3, 2, 5)


def test_an_empty_folder_does_not_swallow_the_next_option():
    assert parse_options('-I "" -DA "" -I \'\' -DB').clang_arguments == ["-DA", "-DB"]


def test_warnings_can_be_hidden_or_made_errors():
    source = "#warning careful\n"
    assert "<source>:1:2: warning: careful" in build_program(source).log
    assert build_program(source, "-w").log == ""
    with pytest.raises(BuildError, match="error: careful"):
        build_program(source, "-Werror")
