"""Which variants the runtime asks for, as MANYLANE_TRACE shows them."""

import re
import shutil
import sys
from pathlib import Path

import pytest
from raw_api import in_new_process

import manylane

SET_UP = """
        import pathlib
        source = '''kernel void k(global uint *a, global uint *b, uint rounds, uint step) {
            uint x = a[get_global_id(0)];
            for (uint i = 0; i < rounds; i++) x = x * 3 + 1;
            b[get_global_id(0)] = x + step;
        }'''
        (kernel,) = build(context, source, os.environ.get("OPTIONS", "")).all_kernels()
        def check(rounds, step, size=4096, **sizes):
            a, b = np.zeros(size, np.uint32), np.zeros(size, np.uint32)
            launch(queue, kernel, size, a, b, np.uint32(rounds), np.uint32(step), **sizes)
            assert set(b) == {((3**rounds - 1) // 2 + step) % 2**32}
        def loaded():
            maps = pathlib.Path("/proc/self/maps").read_text().splitlines()
            return len({line.split()[-1] for line in maps if line.endswith(".entry")})
"""


def variants(script, **variables):
    printed = in_new_process(SET_UP + script, MANYLANE_TRACE="1", **variables).stderr
    return re.findall(r"^Manylane: kernel k: (.*)", printed, re.M)


@pytest.mark.parametrize(
    ("variables", "start"),
    [
        ({"MANYLANE_TIER": "best"}, "tier=best dims=1 local=64,1,1 no-offset"),
        ({"MANYLANE_TIER": "hot"}, "tier=best dims=1 local=64,1,1 global=4096,1,1"),
        ({"MANYLANE_TIER": "scalar"}, "tier=scalar"),
        ({"OPTIONS": "-cl-opt-disable"}, "tier=scalar"),
    ],
)
def test_forced_tier(variables, start):
    (variant,) = variants("        check(5, 1, local_size=64)", **variables)
    assert variant.startswith(start)


def test_facts_are_claimed_only_where_they_hold():
    script = """
        whole = np.zeros(300, np.uint32)
        one, other = cl.Buffer(context, 0, 1024), cl.Buffer(context, 0, 1024)
        start = -whole.ctypes.data % 128 // 4
        first, shifted = (cl.Buffer(context, cl.mem_flags.USE_HOST_PTR, hostbuf=whole[i : i + 256])
                          for i in (start, start + 1))
        for a, b, offset in [(one, other, 0), (one, one.get_sub_region(512, 512), 0),
                             (first, shifted, 64)]:
            zero = np.uint32(0)
            launch(queue, kernel, 64, a, b, zero, zero, local_size=64, offset=offset)
    """
    start = "tier=quick dims=1 local=64,1,1"
    assert variants(script, MANYLANE_TIER="quick") == [
        f"{start} no-offset small-ids small-buffers aligned disjoint=0,1",
        f"{start} no-offset small-ids small-buffers aligned",
        f"{start} small-ids small-buffers",
    ]


def test_buffer_just_under_two_gibibytes_is_not_small():
    script = """
        for size in (2**31 - 2**20 - 1, 2**31 - 1):  # An idle lane's offset would not fit.
            a, b, zero = cl.Buffer(context, 0, size), cl.Buffer(context, 0, 1024), np.uint32(0)
            launch(queue, kernel, 64, a, b, zero, zero, local_size=64)
    """
    found = variants(script, MANYLANE_TIER="quick")
    assert ["small-buffers" in variant for variant in found] == [True, False]


def test_busy_kernel_improves_and_the_next_process_starts_there(tmp_path):
    script = """
        while loaded() < 3:
            check(2000, 7, local_size=256)
        check(2000, 8, local_size=256)
        check(1999, 7, local_size=256)
        check(2000, 7, size=8192, local_size=256)
    """
    first = variants(script, MANYLANE_CACHE_DIR=str(tmp_path))
    assert [variant.split()[0] for variant in first] == ["tier=quick", "tier=best", "tier=best"]
    _, hot, plain = first
    assert "global=4096,1,1" in hot and "global=" not in plain
    assert hot.endswith("arg2=d0070000 arg3=07000000")

    again = "        check(2000, 7, local_size=256)"
    assert variants(again, MANYLANE_CACHE_DIR=str(tmp_path)) == [hot]


def test_one_long_launch_changes_to_hot_code(tmp_path):
    script = """
        source = '''kernel void k(global volatile int *state, int limit) {
            for (int i = 0; i < limit && !state[0]; i++) ;
            if (get_global_id(0) == get_global_size(0) - 1) state[1] = limit;
        }'''
        (kernel,) = build(context, source).all_kernels()
        state = np.zeros(2, np.int32)
        buffer = cl.Buffer(context, cl.mem_flags.USE_HOST_PTR, hostbuf=state)
        running = kernel(queue, (1 << 24,), (64,), buffer, np.int32(10000))
        queue.flush()
        while loaded() < 2:
            __import__("time").sleep(0.01)
        state[0] = 1
        running.wait()
        assert state[1] == 10000
    """
    _, hot = variants(script, MANYLANE_CACHE_DIR=str(tmp_path))
    assert hot.endswith("arg1=10270000")


def test_running_launch_keeps_its_groups_though_hot_code_cuts_others(tmp_path):
    script = """
        source = '''kernel void k(global volatile int *state, global uchar *visits, int limit) {
            for (int i = 0; i < limit && !state[0]; i++) ;
            visits[get_global_id(0) * 4096 + get_global_id(1)]++;
        }'''
        (kernel,) = build(context, source).all_kernels()
        state, visits = np.zeros(1, np.int32), np.zeros(4096 * 4096, np.uint8)
        buffers = [cl.Buffer(context, cl.mem_flags.USE_HOST_PTR, hostbuf=each)
                   for each in (state, visits)]
        running = kernel(queue, (4096, 4096), (64, 1), *buffers, np.int32(10000))
        queue.flush()
        while loaded() < 3 and visits.max() < 2:
            __import__("time").sleep(0.05)
        state[0] = 1
        running.wait()
        assert (visits == 1).all()
    """
    _, hot, plain = variants(script, MANYLANE_CACHE_DIR=str(tmp_path))
    assert "global=" in hot and "global=" not in plain


def test_changing_argument_is_not_made_constant(tmp_path):
    script = """
        import itertools
        for step in itertools.takewhile(lambda _: loaded() < 3, itertools.count()):
            check(2000, step)
    """
    found = variants(script, MANYLANE_CACHE_DIR=str(tmp_path))
    assert [re.findall(r"arg\d", variant) for variant in found if "arg" in variant] == [["arg2"]]


def test_latecomer_earns_a_variant_of_its_own(tmp_path):
    script = """
        for local_size in range(1, 8):
            check(0, 0, size=local_size, local_size=local_size)
        while loaded() < 10:
            for local_size in (64, 128):
                check(2000, 0, local_size=local_size)
    """
    found = variants(script, MANYLANE_CACHE_DIR=str(tmp_path))
    assert {"local=64,1,1", "local=128,1,1"} & set(" ".join(found).split())


def test_crash_of_the_vectoriser_falls_back_to_scalar_code(tmp_path, platform):
    package = shutil.copytree(Path(manylane.__file__).parent, tmp_path / "manylane", symlinks=True)
    with (package / "compiler" / "native.py").open("a") as module:
        module.write(
            "import os\n"
            "def compile_kernel(program, name, target, variant, *rest, real=compile_kernel):\n"
            "    'tier=scalar' in variant or os._exit(1)\n"
            "    return real(program, name, target, variant, *rest)\n"
        )
    done = in_new_process(
        SET_UP + "        check(5, 1); print(device.driver_version)",
        OCL_ICD_VENDORS=str(package / "lib" / "libmanylane.so"),
        MANYLANE_PYTHON=sys.executable,
        MANYLANE_CACHE_DIR=str(tmp_path / "cache"),
    )
    assert done.stderr.startswith("Manylane: kernel k runs without vectors:")
    # Clients must not offer one compiler the binaries that they have kept from another.
    assert done.stdout.strip() != platform.get_devices()[0].driver_version


def test_many_local_sizes_share_a_few_variants():
    script = """
        for local_size in range(1, 60):
            check(3, local_size, size=local_size * 4, local_size=local_size)
    """
    found = variants(script, MANYLANE_TIER="quick")
    assert len(found) == 7
    assert "local=" not in found[-1]


def test_rival_plans_are_each_tried_once_and_give_the_same_results(tmp_path):
    script = """
        source = '''kernel void k(global const uint *links, global uint *out, uint rounds) {
            uint at = links[get_global_id(0)];
            for (uint i = 0; i < rounds; i++) at = links[at];
            out[get_global_id(0)] = at;
        }'''
        (kernel,) = build(context, source).all_kernels()
        links = np.random.default_rng(0).permutation(4096).astype(np.uint32)
        expected = links
        for _ in range(200):
            expected = links[expected]
        def chase():
            out = np.zeros_like(links)
            launch(queue, kernel, 4096, links, out, np.uint32(200), local_size=64)
            assert (out == expected).all()
        while loaded() < 4:
            chase()
        for _ in range(300):
            chase()
    """
    found = variants(script, MANYLANE_CACHE_DIR=str(tmp_path))
    tiers = [variant.split()[0] for variant in found if "global=" in variant]
    assert "tier=opposite" in tiers and len(set(tiers)) == len(tiers)


def test_one_long_launch_tries_rivals_and_runs_each_item_once(tmp_path):
    script = """
        import time
        source = '''kernel void k(global const int *stop, global uchar *sums, int trips) {
            uint id = get_global_id(0), x = id;
            for (int i = *(global volatile int *)stop ? 0 : trips + id % 7; i > 0; i--) x *= x | 1;
            sums[id] += 1 + 2 * (x & 1);
        }'''
        (kernel,) = build(context, source).all_kernels()
        stop, sums = np.zeros(1, np.int32), np.zeros(1 << 26, np.uint8)
        buffers = [cl.Buffer(context, cl.mem_flags.USE_HOST_PTR, hostbuf=each)
                   for each in (stop, sums)]
        running = kernel(queue, sums.shape, (64,), *buffers, np.int32(20000))
        queue.flush()
        # The second rival is asked for when the first has had its race.
        while loaded() < 4 and running.command_execution_status:
            time.sleep(0.02)
        stop[0] = 1
        running.wait()
        assert (sums.reshape(-1, 2) == (1, 3)).all()
    """
    found = variants(script, MANYLANE_CACHE_DIR=str(tmp_path), MANYLANE_THREADS="2")
    tiers = [variant.split()[0] for variant in found if "global=" in variant]
    assert tiers[:2] == ["tier=best", "tier=opposite"] and len(tiers) > 2
