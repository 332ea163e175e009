"""The cache saves every compile that it can, and never gives a stale or untrusted result."""

import os
import shutil
import subprocess
import sys
import time

import pytest
from hosts import NO_PYTHON, eventually, storing

from manylane.compiler.server import cache as store
from manylane.compiler.server.dependencies import find_dependencies

NO_SERVER = "-11 error: the compile server did not answer"


def test_a_cached_program_needs_no_python_even_after_a_move(start_host, cache, tmp_path):
    assert start_host().run(storing(42)) == "42"
    assert cache.stat().st_mode & 0o777 == 0o700
    moved = cache.rename(tmp_path / "moved")
    moved.chmod(0o500)
    host = start_host(MANYLANE_CACHE_DIR=moved, **NO_PYTHON)
    assert host.run(storing(42)) == "42"
    assert host.run(storing(42), "-DOTHER").startswith(NO_SERVER)


def test_included_files_are_part_of_the_key(start_host, tmp_path):
    source, options = '#include "value.h"\n' + storing("VALUE"), "-I early -I late"
    for folder in ("early", "late"):
        (tmp_path / folder).mkdir()
    host = start_host()
    for value, folder in enumerate(["late", "late", "early", "."]):
        (tmp_path / folder / "value.h").write_text(f"#define VALUE {value}")
        assert host.run(source, options) == str(value)
    assert start_host(**NO_PYTHON).run(source, options) == "3"


def test_what_a_system_header_includes_is_part_of_the_key(start_host, tmp_path):
    (tmp_path / "quiet.h").write_text('#pragma GCC system_header\n#include "value.h"')
    host = start_host()
    for value in "12":
        (tmp_path / "value.h").write_text(f"#define VALUE {value}")
        assert host.run('#include "quiet.h"\n' + storing("VALUE")) == value


def test_results_that_can_change_by_themselves_are_not_kept(tmp_path):
    header = tmp_path / "header.h"
    header.write_text("int x;")
    later = time.time() + 1
    assert find_dependencies([b""], [str(header)], [], later)
    assert find_dependencies([b""], [str(header)], [], started=0) is None
    assert find_dependencies([b"#if __has_include(<a.h>)"], [], [], later) is None
    assert find_dependencies([b"__TIME__"], [], [], later) is None


def test_damaged_and_misplaced_entries_are_replaced(start_host, cache):
    assert start_host().run(storing(1)) == "1"
    entries = {path: path.read_bytes() for path in store.entries(cache)}
    first, second = list(entries)[:2]
    for damage in (
        {path: data[: len(data) // 2] for path, data in entries.items()},
        {path: data[:200] + bytes(100) + data[300:] for path, data in entries.items()},
        {first: entries[second], second: entries[first]},
    ):
        for path, data in damage.items():
            path.unlink()
            path.write_bytes(data)
        assert start_host().run(storing(1)) == "1"
    assert start_host(**NO_PYTHON).run(storing(1)) == "1"


def test_what_others_can_write_is_not_loaded(start_host, cache):
    assert start_host().run(storing(1)) == "1"
    cache.chmod(0o777)
    assert start_host(**NO_PYTHON).run(storing(1)).startswith(NO_SERVER)
    cache.chmod(0o700)
    for path in store.entries(cache):
        path.chmod(0o660)
    assert start_host(**NO_PYTHON).run(storing(1)).startswith(NO_SERVER)


def test_code_loads_from_memory_without_a_writable_cache(start_host):
    host = start_host(MANYLANE_CACHE_DIR="/proc/manylane")
    assert [host.run(storing(value)) for value in (1, 2)] == ["1", "2"]


def test_processes_fill_one_cache_together(start_host, cache):
    hosts = [start_host() for _ in range(4)]
    for host in hosts:
        host.send(f"run ;{storing(9)}")
    assert [host.receive() for host in hosts] == ["9"] * 4
    assert start_host(**NO_PYTHON).run(storing(9)) == "9"


def test_eviction_takes_the_oldest_entries_and_nothing_else(tmp_path, monkeypatch):
    monkeypatch.setenv("MANYLANE_CACHE_MIB", "1")
    (tmp_path / "notes.entry").write_text("a user's file")
    paths = [tmp_path / f"{age:032x}.entry" for age in range(6)]
    for age, path in enumerate(paths):
        path.write_bytes(bytes(300_000))
        os.utime(path, (0, 100 - age))
    store.trim_now_and_then(str(paths[0]), 300_000)
    assert set(tmp_path.iterdir()) == {*paths[:2], tmp_path / "notes.entry"}


def test_a_client_with_a_cache_of_binaries_needs_no_python_either(cache, tmp_path):
    script = "import pyopencl as cl; cl.Program(cl.create_some_context(False), '//').build('-w')"
    variables = {"PYOPENCL_CTX": "Manylane", "PYOPENCL_NO_CACHE": "0", "XDG_CACHE_HOME": tmp_path}
    environment = os.environ | variables | {"MANYLANE_CACHE_DIR": cache}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
    shutil.rmtree(cache)
    subprocess.run([sys.executable, "-c", script], env=environment | NO_PYTHON, check=True)


@pytest.mark.parametrize("fault", ["noexec", "size=8k", "ro"])
def test_a_cache_on_a_file_system_that_will_not_do(start_host, host_program, cache, fault):
    cache.mkdir()
    mounting = f'mount -t tmpfs -o mode=700 none "$0" && mount -o remount,{fault} "$0" && exec "$1"'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", mounting, cache]
    if not shutil.which("unshare") or subprocess.run([*command, "true"]).returncode:
        pytest.skip("cannot mount a file system of our own")
    host = start_host([*command, host_program])
    assert [host.run(storing(value)) for value in (1, 2, 1)] == ["1", "2", "1"]


@pytest.mark.slow
def test_sixteen_processes_fill_and_evict_one_cache(start_host, cache):
    table = "constant char padding[200000] = {1};"  # So that each entry may set off an eviction.
    hosts = [start_host(MANYLANE_CACHE_MIB=1) for _ in range(16)]
    for turn in range(4):
        values = [(number + turn) % 8 for number in range(16)]
        for host, value in zip(hosts, values, strict=True):
            host.send(f"run ;{table}{storing(f'{value} + padding[get_global_id(0) + 1]')}")
        assert [host.receive() for host in hosts] == list(map(str, values))
    eventually(lambda: all(len(host.compilers()) == 1 for host in hosts))
    assert sum(entry.st_size for entry in store.entries(cache).values()) <= 1 << 20
    assert all(path.suffix == ".entry" for path in cache.iterdir())
