"""Where regions run, and four threads that sleep rather than spin: CI has fewer cores."""

import contextlib

import pytest

import manylane as ml
from manylane.omp import MissingRuntimeError, runtime


@pytest.fixture(autouse=True)
def four_threads():
    try:
        library = runtime.load().library
    except MissingRuntimeError as error:
        pytest.skip(str(error))
    threads = library.omp_get_max_threads()
    library.omp_set_num_threads(4)
    library.kmp_set_blocktime(0)
    yield
    library.omp_set_num_threads(threads)
    library.omp_set_max_active_levels(1)


@pytest.fixture
def on_device(device):
    with ml.device(device):
        yield


@pytest.fixture(params=["host", "cpu", "gpu"])
def is_offloaded(request, monkeypatch):
    if request.param == "host":
        monkeypatch.setenv("OMP_TARGET_OFFLOAD", "disabled")
    elif not any(each.kind == request.param for each in ml.devices()):
        pytest.skip("no NVIDIA GPU")
    with contextlib.nullcontext() if request.param == "host" else ml.device(request.param):
        yield request.param != "host"
