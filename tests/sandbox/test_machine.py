"""Usable cores and memory, from the real machine and from the files that each kind of container shows."""

import os

import psutil
import pytest

from genscore import sandbox
from genscore.sandbox import machine

GB = 2**30
CONTAINERS = {
    "none": ("", {}, None, None),
    "v2 without limits": ("0::/\n", {"cpu.max": "max 100000", "memory.max": "max"}, None, None),
    "v2": ("0::/\n", {"cpu.max": "150000 100000", "memory.max": GB}, 2, GB),
    "v2 under a tighter group": (
        "0::/pod/app\n",
        {
            "pod/cpu.max": "20000 100000",
            "pod/app/cpu.max": "400000 100000",
            "pod/memory.max": GB,
            "pod/app/memory.max": 2 * GB,
        },
        1,
        GB,
    ),
    "v1, named by the host's path": (
        "4:memory:/docker/abc\n3:cpuset:/\n2:cpu,cpuacct:/docker/abc\n",
        {"cpu/cpu.cfs_quota_us": 300000, "cpu/cpu.cfs_period_us": 100000, "memory/memory.limit_in_bytes": GB},
        3,
        GB,
    ),
    "v1 without a quota": ("1:cpu:/\n", {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000}, None, None),
}


@pytest.mark.parametrize(("groups", "files", "cores", "memory"), CONTAINERS.values(), ids=CONTAINERS)
def test_a_containers_limits(tmp_path, groups, files, cores, memory):
    for name, content in {
        "proc/self/cgroup": groups,
        **{f"sys/fs/cgroup/{n}": f"{c}\n" for n, c in files.items()},
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    assert (machine.cgroup_cores(tmp_path), machine.cgroup_memory(tmp_path)) == (cores, memory)


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="this system has no CPU affinity")
def test_affinity_narrows_the_cores():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert sandbox.usable_cores() == 1
    finally:
        os.sched_setaffinity(0, allowed)


def test_memory_is_at_most_the_machines():
    assert 0 < sandbox.usable_memory() <= psutil.virtual_memory().total
