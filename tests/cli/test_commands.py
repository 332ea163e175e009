"""The commands that compile, report and clean up."""

import json

import numpy as np
import pyopencl as cl
import pytest
from click.testing import CliRunner

from manylane.cli import main
from support import launch


def manylane(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def source(tmp_path):
    (tmp_path / "beside.h").write_text("#define ID get_global_id(0)")
    (tmp_path / "scale.cl").write_text(
        '#include "beside.h"\n'
        "kernel void scale(global float *a) { a[ID] *= FACTOR; }\n"
        "kernel void paint(write_only image2d_t image) { write_imagef(image, (int2)ID, 1); }\n"
    )
    return tmp_path / "scale.cl"


def test_build_writes_a_binary_that_runs(source, tmp_path, queue):
    binary = tmp_path / "scale.bin"
    assert manylane("build", source, "--options", "-DFACTOR=3", "-o", binary).exit_code == 0
    program = cl.Program(queue.context, [queue.device], [binary.read_bytes()]).build()
    values = np.arange(20, dtype=np.float32)
    launch(queue, program.scale, 20, values)
    assert values.tolist() == list(range(0, 60, 3))
    assert "paint (" in manylane("build", binary).output
    assert "robust: " in manylane("build", binary, "--options=-manylane-robust").output


@pytest.mark.parametrize(
    ("target", "emit", "expected"),
    [("avx2", "asm", "vmulps"), ("neon", "ir", "<4 x float>"), ("sm_80", "asm", ".entry")],
)
def test_build_emits_listings(source, target, emit, expected):
    selection = "--kernel", "scale", "--target", target, "--emit", emit
    listing = manylane("build", source, "--options=-DFACTOR=3", *selection).stdout
    assert expected in listing and "paint" not in listing


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ([], "scale.cl:2:47: error: use of undeclared identifier 'FACTOR'"),
        (["--options=-fast"], "unknown build option '-fast'"),
        (["--options=-DFACTOR", "--kernel=none"], "the program has: scale, paint"),
        (["--options=-DFACTOR", "--target=z80"], "unknown target 'z80'"),
        (["--options=-DFACTOR", "--variant=local=x"], "local=x"),
        (["--options=-DFACTOR", "-o", "/nonexistent/out"], "No such file"),
    ],
)
def test_build_names_what_is_wrong(source, arguments, reason):
    result = manylane("build", source, *arguments)
    assert result.exit_code == 1 and reason in result.stderr


def test_info_lists_devices_and_explains_a_missing_gpu(platform):
    report = json.loads(manylane("info", "--json").stdout)
    (ours,) = [each for each in report["platforms"] if each["name"] == "Manylane"]
    devices = {device["name"]: device for device in ours["devices"]}
    assert list(devices) == [device.name for device in platform.get_devices()]
    has_gpu = any("GPU" in device["type"] for device in devices.values())
    assert has_gpu != any("no GPU device" in note for note in report["notes"])
    assert "Platform: Manylane" in manylane("info").stdout


def test_cache_is_shown_and_cleared(tmp_path, monkeypatch):
    monkeypatch.setenv("MANYLANE_CACHE_DIR", str(tmp_path))
    (tmp_path / f"{0:032x}.entry").write_bytes(bytes(1 << 20))
    (tmp_path / "thesis.txt").write_text("keep me")
    (backup := tmp_path / f"{1:032x}.cl.bak").write_text("and me")
    assert "Entries: 1\nSize:    1.0 MiB" in manylane("cache").stdout
    assert "Removed 1 " in manylane("cache", "clear").stdout
    assert {path.name for path in tmp_path.iterdir()} == {"thesis.txt", backup.name}
    tmp_path.chmod(0o777)
    assert "other users can write to it" in manylane("cache", "show").stdout
    monkeypatch.setenv("MANYLANE_CACHE_DIR", str(tmp_path / "thesis.txt"))
    assert "not used: it is not a folder" in manylane("cache").stdout


def test_the_sample_is_listed_and_verifies_itself():
    assert manylane("sample").stdout.startswith("nbody ")
    result = manylane("sample", "nbody", "--bodies", 301, "--steps", 2, "--no-picture")
    assert result.exit_code == 0 and "verified against NumPy" in result.stdout
    assert "no device matches 'abacus'" in manylane("sample", "nbody", "--device", "abacus").stderr
