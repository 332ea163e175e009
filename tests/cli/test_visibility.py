"""However a loader finds the platform, it lists it once, and other drivers stay visible."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from manylane.cli.places import DRIVER

MANYLANE = [sys.executable, "-m", "manylane"]
LIST_PLATFORMS = [
    sys.executable,
    "-c",
    "import pyopencl; print(*(platform.name for platform in pyopencl.get_platforms()))",
]


@pytest.fixture(autouse=True)
def vendors(tmp_path, monkeypatch):
    """Stand in for the system's folder, with another driver and a stale copy of ours."""
    folder = tmp_path / "vendors"
    folder.mkdir()
    (folder / "other.icd").write_text("libother.so\n")
    (folder / "old.icd").write_text("/uninstalled/libmanylane.so\n")
    monkeypatch.setenv("OCL_ICD_VENDORS", str(folder))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.delenv("OCL_ICD_FILENAMES", raising=False)
    return folder


def output_of(*command, **environment):
    return subprocess.check_output(command, env=os.environ | environment, text=True).strip()


def listed_in(folder):
    return sorted(icd.read_text().strip() for icd in Path(folder).glob("*.icd"))


def test_pyopencl_lists_the_platform_once(vendors):
    assert output_of(*LIST_PLATFORMS) == "Manylane"
    assert output_of(*LIST_PLATFORMS, OCL_ICD_FILENAMES=str(DRIVER)) == "Manylane"
    output_of(*MANYLANE, "register", "--folder", vendors)
    assert output_of(*LIST_PLATFORMS) == "Manylane"
    nested = *MANYLANE, "run", *MANYLANE, "run", "--", *LIST_PLATFORMS
    assert output_of(*nested, OCL_ICD_FILENAMES=str(DRIVER)) == "Manylane"


def test_the_shim_may_be_named_again(vendors):
    (vendors / "shim.icd").write_text(f"{DRIVER.with_name('libmanylane-shim.so')}\n")
    assert output_of(*LIST_PLATFORMS) == "Manylane"
    if shutil.which("clinfo"):
        assert output_of("clinfo", "--list").count("Platform #") == 1


def test_run_keeps_or_hides_other_drivers():
    show = "sh", "-c", 'echo "$OCL_ICD_VENDORS"'
    assert listed_in(output_of(*MANYLANE, "run", *show)) == [str(DRIVER), "libother.so"]
    assert listed_in(output_of(*MANYLANE, "run", "--only", *show)) == [str(DRIVER)]
    assert output_of(*MANYLANE, "run", *show).endswith("/"), "CUDA's loader needs the slash"


@pytest.mark.parametrize(
    ("command", "status"),
    [(["sh", "-c", "exit 7"], 7), (["sh", "-c", "kill -PIPE $$"], -13), (["no-such"], 127)],
)
def test_run_passes_on_the_status(command, status):
    assert subprocess.run([*MANYLANE, "run", *command], capture_output=True).returncode == status


@pytest.mark.skipif(not shutil.which("clinfo"), reason="clinfo is not installed")
def test_clinfo_runs_to_its_end_and_sees_a_gpu_if_asked():
    listing = output_of(*MANYLANE, "run", "--only", "--as-gpu", "clinfo", "--raw")
    assert "CL_DEVICE_TYPE_GPU" in listing and "CL_DEVICE_BUILT_IN_KERNELS" in listing
    assert ": error " not in listing


def test_registering_for_a_user_is_undone_by_unregistering(tmp_path):
    folder = tmp_path / "config" / "manylane" / "vendors"
    assert f"export OCL_ICD_VENDORS={folder}/" in output_of(*MANYLANE, "register", "--user")
    assert listed_in(folder) == [str(DRIVER), "libother.so"]
    assert "Removed" in output_of(*MANYLANE, "unregister", "--user")
    assert not [path for path in (tmp_path / "config").rglob("*") if path.is_file()]
    assert "Nothing to do" in output_of(*MANYLANE, "unregister", "--user")


def test_a_users_own_files_outlast_registering_and_unregistering(tmp_path):
    folder = tmp_path / "config" / "manylane" / "vendors"
    folder.mkdir(parents=True)
    (folder / "other-mine.icd").write_text("libmine.so\n")
    (folder / "other-7.icd").write_text("libstale.so\n")
    output_of(*MANYLANE, "register", "--user")
    assert listed_in(folder) == [str(DRIVER), "libmine.so", "libother.so"]
    output_of(*MANYLANE, "unregister", "--user")
    assert listed_in(folder) == ["libmine.so"]


def test_run_adds_build_options_and_changes_the_driver_version():
    script = """
import pyopencl as cl
context = cl.Context([cl.get_platforms()[0].get_devices()[0]])
program = cl.Program(context, "kernel void NAME() {}").build()
print(program.kernel_names, context.devices[0].driver_version)
"""
    plain, added = (
        output_of(*MANYLANE, "run", "--only", *options, sys.executable, "-c", script).split()
        for options in ([], ["--options=-DNAME=added"])
    )
    assert (plain[0], added[0]) == ("NAME", "added") and plain[1] != added[1]
