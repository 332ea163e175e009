"""What is shipped works outside the checkout. These tests need a package index."""

import os
import platform
import shutil
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import pytest
from hosts import NO_PYTHON

from manylane.compiler.zig import zig_executable

ROOT = Path(__file__).parents[2]
ARM_LIBRARIES = Path("/usr/aarch64-linux-gnu")

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]


def make_package(folder, machine=None):
    """Make an sdist, or for a machine the manylinux wheel of an sdist."""
    command = [sys.executable, "-m", "build", "--outdir", folder, ROOT]
    if machine:
        subprocess.run(command, env=os.environ | {"MANYLANE_WHEEL": machine}, check=True)
    else:
        subprocess.run([*command, "--sdist"], check=True)
    (package,) = folder.glob(f"*-manylinux_*_{machine}.whl" if machine else "*.tar.gz")
    return package


@pytest.mark.parametrize("form", ["sdist", "manylinux", "git"])
def test_a_fresh_install_runs_the_sample(form, tmp_path):
    if form != "git":
        package = make_package(tmp_path, platform.machine() if form == "manylinux" else None)
    elif (ROOT / ".git").exists():
        package = f"git+{ROOT.as_uri()}"  # pip 23 refuses `name @` before a URL with no host.
    else:
        pytest.skip("not in a clone")
    scripts = tmp_path / "an environment" / "bin"
    venv.create(scripts.parent, with_pip=True)
    install = [scripts / "python", "-m", "pip", "install", "--quiet"]
    subprocess.run([*install, package], cwd="/", check=True)

    def manylane(*arguments, **environment):
        environment |= {"PATH": "", "HOME": str(tmp_path)}
        command = [scripts / "manylane", *arguments]
        return subprocess.check_output(command, cwd="/", env=environment, text=True)

    nbody = "sample", "nbody", "--bodies=100", f"--output={tmp_path / 'stars.png'}"
    assert "verified against NumPy" in manylane(*nbody)
    assert "verified against NumPy" in manylane(*nbody, **NO_PYTHON)
    include = Path(manylane("config", "--cflags").strip("'\n").removeprefix("-I"))
    assert (include / "CL" / "cl.h").is_file() and include.is_relative_to(tmp_path)


@pytest.mark.skipif(
    not (shutil.which("qemu-aarch64") and ARM_LIBRARIES.exists()),
    reason="needs Debian's qemu-user and libc6-arm64-cross",
)
def test_the_aarch64_wheel_agrees_with_this_machine(tmp_path, start_host):
    zipfile.ZipFile(make_package(tmp_path, "aarch64")).extractall(tmp_path)
    package, program = tmp_path / "manylane", tmp_path / "arm-host"
    flags = [f"-I{package}/include", f"-L{package}/lib", "-lmanylane-opencl", "-o", program]
    compiler = [zig_executable(), "cc", "-target", "aarch64-linux-gnu.2.28"]
    subprocess.run([*compiler, Path(__file__).with_name("host.c"), *flags], check=True)

    emulator = ["qemu-aarch64", "-L", ARM_LIBRARIES, "-E", f"LD_LIBRARY_PATH={package}/lib"]
    arm = start_host([*emulator, program], MANYLANE_PYTHON=sys.executable, MANYLANE_TIER="best")
    here = start_host()
    for body in (
        "int r = 0; for (uint n = i + 1; n != 1; r++) n = n & 1 ? 3 * n + 1 : n / 2;",
        "int r = 1000 * exp(sin(i * 0.1f)) + 1000 * log(i + 1.5) + convert_half(i / 7.0f);",
        "local int t[ITEMS]; t[i] = i * i; barrier(CLK_LOCAL_MEM_FENCE); int r = t[i ^ 5] % 97;",
        "int a[8] = {0}; for (int j = 0; j < i; j++) a[j * j % 8] += j; int r = a[i % 8];",
        "int r = dot((float4)(i, 1, 2, 3), convert_float4(as_uchar4(i * 2654435761u)));",
    ):
        source = f"""__attribute__((reqd_work_group_size(ITEMS, 1, 1))) kernel void k(global int *o)
            {{ int i = get_global_id(0); {body} atomic_add(o, r * (i + 1)); }}"""
        expected = here.run(source, "-DITEMS=64")
        assert int(expected) > 0
        assert arm.run(source, "-DITEMS=64") == expected


def test_an_unsupported_system_gets_the_sdk_without_the_runtime(tmp_path):
    products = shutil.ignore_patterns("lib", "__pycache__", "*.egg-info")
    shutil.copytree(ROOT / "src", tmp_path / "src", ignore=products)
    for name in "setup.py", "pyproject.toml":
        shutil.copy(ROOT / name, tmp_path)
    script = """import platform, sys
from setuptools import build_meta
platform.machine = lambda: "riscv64"
print(build_meta.build_wheel("."))"""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    names = zipfile.ZipFile(tmp_path / done.stdout.split()[-1]).namelist()
    assert {"manylane/kernels/decorator.py", "manylane/py.typed"} <= set(names)
    assert not [name for name in names if name.endswith((".so", ".icd"))]
