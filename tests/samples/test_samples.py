"""Every sample, small, and the options that they share."""

import ctypes.util
import importlib.util
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyopencl as cl
import pytest
from click.testing import CliRunner

from manylane.cli import main
from manylane.cli.sample import NAMES
from manylane.omp import MissingRuntimeError, runtime

Image = pytest.importorskip("PIL.Image")

SMALL = {
    "nbody": "-x 301",
    "mandelbrot": "-x 61 --limit 200",
    "matmul": "-x 37",
    "image-filters": "-x 33 -f emboss -f blur -f sharpen -f edges",
    "spheres": "-x 30 --width 96 --headless",
    "transfer-overlap": "-x 100003 --compare",
    "half-storage": "-x 1001",
    "layouts": "-x 1001",
    "group-sizes": "-x 50 --shape 16 4 --shape 5000 1",
    "binary-cache": "",
    "fission": "-x 3000",
    "cpu-and-gpu": "-x 5000",
    "monte-carlo": "-x 100000",
    "c-host": "-x 1001",
}
TESTED_APART = {"heat", "jacobi"}
WITH_PICTURES = {"nbody", "mandelbrot", "image-filters", "spheres", "transfer-overlap"}
WITH_PICTURES |= {"group-sizes", "monte-carlo"}


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def sample(words, status=0):
    result = CliRunner().invoke(main, ["sample", *words.split()], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def in_process(words, launcher=()):
    command = [*launcher, sys.executable, "-m", "manylane", "sample", *words.split()]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def need_opengl():
    pytest.importorskip("moderngl")
    if not ctypes.util.find_library("EGL"):
        pytest.skip("no EGL")


def kind(device):
    return "gpu" if device.type & cl.device_type.GPU else "cpu"


def test_all_are_listed_and_tested():
    listed = [line.split()[0] for line in sample("").partition("\n\n")[0].splitlines()]
    assert listed == list(NAMES)
    assert {*SMALL, *TESTED_APART} == set(NAMES)
    assert "Mandelbrot set" in sample("--help")


@pytest.mark.parametrize("name", SMALL)
def test_sample_verifies_itself(name, device):
    if name == "spheres":
        need_opengl()
    if name == "fission" and (kind(device) == "gpu" or device.max_compute_units < 2):
        assert "cannot be split" in sample(f"fission --device {kind(device)}", 1)
        return
    assert "verified against" in sample(f"{name} {SMALL[name]} -i 2 --device {kind(device)}")
    pictures = list(Path().iterdir())
    assert len(pictures) == (name in WITH_PICTURES)
    for path in pictures:
        with Image.open(path) as picture:
            assert len(np.unique(picture.convert("L"))) > 1
            assert getattr(picture, "n_frames", 1) == (2 if name == "spheres" else 1)


def test_jacobi():
    try:
        runtime.load()
    except MissingRuntimeError as error:
        pytest.skip(str(error))
    printed = sample("jacobi -x 37 -i 5 --threads 3")
    assert "on 3 thread" in printed and "verified" in printed
    assert Path("manylane-jacobi.png").exists()
    assert "host's threads" in sample("jacobi --device gpu", 2)


@pytest.mark.skipif(not importlib.util.find_spec("mpi4py"), reason="no mpi4py")
def test_heat_on_two_ranks():
    mpiexec = shutil.which("mpiexec", path=f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    if not mpiexec:
        pytest.skip("no mpiexec")
    printed = in_process("heat -x 35 -i 5", [mpiexec, "-n", "2"])
    assert "on 2 rank" in printed and printed.count("verified") == 1
    assert Path("manylane-heat.png").exists()


@pytest.mark.skipif(not shutil.which("xvfb-run"), reason="no Xvfb")
def test_spheres_in_a_window():
    need_opengl()
    pytest.importorskip("glfw")
    printed = in_process("spheres -x 30 --width 96 -i 2 --device cpu", ["xvfb-run", "-a"])
    assert printed.count("verified") == 2
    assert not list(Path().iterdir())


@pytest.mark.parametrize("words", ["", "-n", "-I 0", "-I 2 -I 3", "-I 3 -I 4 -w 1 -k 1", "-x 16"])
def test_forms_of_transfer_overlap(words, device):
    printed = sample(f"transfer-overlap -x 4000 -i 3 {words} --device {kind(device)}")
    assert re.search(
        r"total [\d.]+ ms, [\d.]+ ms a round\n  verified against NumPy: exact", printed
    )


def test_reporting():
    assert sample("transfer-overlap -x 4000 -q -e") == ""
    assert "verified" not in sample("transfer-overlap -x 4000 --no-verify")
    assert "balance at -k" in sample("transfer-overlap -x 4000 --balance")
    printed = sample("transfer-overlap -x 4000 -q -t -l -i 3 -s 1")
    rounds = [float(each) for each in re.findall(r"round \d: ([\d.]+)", printed)]
    mean = float(re.search(r"round, 2 times: .* mean ([\d.]+)", printed)[1])
    assert len(rounds) == 3 and mean == pytest.approx(np.mean(rounds[1:]), abs=0.002)
    assert all(f"{step} 5: " in printed for step in ("fill", "unmap", "kernel"))
    assert sample("matmul -v").startswith("manylane, version")
    assert "kernel void tiled" in sample("matmul --source")


def test_binaries_and_flags():
    Path("flags").write_text("-Drsqrt=sqrt\n-w\n")
    assert "differs from NumPy" in sample("nbody -x 64 --flags flags --dump wrong", 1)
    assert "differs from NumPy" in sample("nbody -x 64 --load wrong", 1)
    sample("nbody -x 64 --dump right")
    assert "verified" in sample("nbody -x 64 --load right")
    assert "no binary of this sample" in sample("matmul -x 8 --load right", 1)
    assert "no binary of this sample" in sample("nbody --load flags", 1)


def test_choosing_by_number(platform):
    number = cl.get_platforms().index(platform)
    (cpu,) = platform.get_devices(cl.device_type.CPU)
    assert sample(f"layouts -x 8 -p {number} -d 0 --device cpu").startswith(cpu.name)
    assert "there is no -p 99: 0 is " in sample("layouts -p 99", 1)
    assert "there is no -d 99" in sample("layouts -d 99", 1)


def test_users_picture():
    pixels = np.random.default_rng(0).integers(0, 256, (9, 14, 4), np.uint8)
    Image.fromarray(pixels).save("in.png")
    sample("image-filters in.png -f blur -o out.png")
    with Image.open("out.png") as blurred:
        np.testing.assert_array_equal(np.asarray(blurred)[..., 3], pixels[..., 3])
        assert np.asarray(blurred)[..., 0].std() < pixels[..., 0].std() / 2
    Path("text.png").write_text("no picture")
    assert "cannot read text.png as a picture" in sample("image-filters text.png", 1)
    assert "cannot save out.xyz" in sample("image-filters in.png -o out.xyz", 1)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("transfer-overlap -I 0 -I 1", "exclude each other"),
        ("transfer-overlap --compare -n", "chooses -I and -n itself"),
        ("transfer-overlap -i 2 -s 2", "would leave none"),
        ("matmul -x 0", "not in the range"),
        ("abacus", "No such command"),
    ],
)
def test_mistakes(words, message):
    assert message in sample(words, 2)


def test_binary_cache_averages_the_iterations_that_are_not_skipped():
    assert "second start, 2 times" in sample("binary-cache -i 3 -s 1 -t")
