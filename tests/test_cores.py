import os
import time

import psutil
import pytest

from bittern import cores
from tools import harness


@pytest.fixture
def machine(tmp_path, monkeypatch):
    def make(cpus, groups="0::/", **files):
        monkeypatch.delenv(cores.INHERITED, raising=False)
        monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(cpus))
        for name, text in {
            "proc/self/cgroup": groups,
            **{f"sys/fs/cgroup/{n}": t for n, t in files.items()},
        }.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text + "\n")
        return cores.thread_budget(tmp_path)

    return make


@pytest.mark.parametrize(("count", "threads"), [(1, 1), (2, 1), (4, 3), (16, 12)])
def test_three_quarters_of_the_cores(machine, count, threads):
    assert machine(range(count)) == threads


def test_an_affinity_mask_counts(machine):
    assert machine({3, 7, 8, 12, 15}) == 3


def test_the_tightest_quota_among_a_groups_ancestors_counts(machine):
    quotas = {
        "a/cpu.max": "450000 100000",
        "a/b/cpu.max": "800000 100000",
        "a/b/c/cpu.max": "max 100000",
    }
    assert machine(range(16), "0::/a/b/c", **quotas) == 3


def test_a_version_1_quota_counts(machine):
    quota = {"cpu,cpuacct/cpu.cfs_quota_us": "300000", "cpu,cpuacct/cpu.cfs_period_us": "100000"}
    assert machine(range(16), "5:memory:/x\n4:cpu,cpuacct:/docker/abc", **quota) == 2


def test_every_thread_of_a_running_tree_is_held_to_the_cap(tmp_path):
    harness.write_recording(tmp_path / "cards" / "a.wav", 60)
    with harness.daemon(
        "run", tmp_path / "cards", "--data", tmp_path, "--encoder", "logmel"
    ) as run:
        parent = psutil.Process(run.said("ready").pid)
        harness.wait_until(lambda: len(parent.children(recursive=True)) >= 2)
        time.sleep(1)
        tree = [parent, *parent.children(recursive=True)]
        allowed = set().union(
            *(os.sched_getaffinity(t.id) for each in tree for t in each.threads())
        )
        assert len(allowed) == cores.thread_budget()
        run.kill()
        harness.wait_until(
            lambda: all(not p.is_running() or p.status() == "zombie" for p in tree), 10
        )
