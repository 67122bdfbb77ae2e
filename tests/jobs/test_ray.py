"""Real Ray, on loopback only."""

import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import pytest

from support import kill_while_writing, succeed
from toy_setup import (
    FLAGS,
    VEHICLES,
    configure,
    contents,
    free_port,
    in_a_row,
    line_count,
    save,
    spawn,
    wait_until,
)

RUN = Path("runs/detect/exp")
COMMAND = ("detect", *FLAGS, "--source", "in", "--save-txt", "--resume")


@pytest.fixture(autouse=True)
def photos(toys):
    configure(VEHICLES.replace("labels:", "delay: 0.15, labels:"))
    for number in range(320):
        save(f"in/{number:03}.png", in_a_row((0, 0.8, number % 3)))


def assert_equals_one_process(process):
    _, errors = process.communicate(timeout=240)
    assert process.returncode == 0, errors
    succeed(*COMMAND, "--name", "alone")
    assert contents(RUN) == contents(RUN.with_name("alone"))


@contextmanager
def two_nodes(monkeypatch):
    port = free_port()
    with TemporaryDirectory() as home:  # short, as Ray puts sockets in it
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")  # or Ray looks for a cloud provider
        Path(home, "ray").mkdir()  # Cluster writes its address here, and does not make the folder
        monkeypatch.setenv("RAY_TMPDIR", home)
        monkeypatch.setenv("HOME", home)
        monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        script = (
            "import sys, time; from ray.cluster_utils import Cluster; "
            f"c = Cluster(True, head_node_args=dict(gcs_server_port={port}, temp_dir={home!r}, num_cpus=1, "
            "include_dashboard=False, object_store_memory=10**8)); "
            "c.add_node(num_cpus=1, object_store_memory=10**8); print(c.address, flush=True); "
            "sys.stdin.read(); c.shutdown()"
        )
        with subprocess.Popen([sys.executable, "-c", script], stdin=-1, stdout=-1, text=True) as cluster:
            yield cluster.stdout.readline().strip(), psutil.Process(cluster.pid)


@contextmanager
def stopped(process):
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


def test_two_nodes_give_the_same_files_though_a_worker_is_killed(monkeypatch):
    with two_nodes(monkeypatch) as (address, cluster):
        assert address.startswith("127.0.0.1:")
        process = spawn(*COMMAND, "--ray", address)
        wait_until(lambda: line_count(RUN / "results.jsonl"), process)
        actors = [
            child for child in cluster.children(recursive=True) if "MapWorker" in " ".join(child.cmdline())
        ]
        assert len({actor.ppid() for actor in actors}) == 2
        with stopped(process):  # or a quick run could end first
            actors[0].kill()
            kill_while_writing(RUN / "labels/319.txt")
            assert line_count(RUN / "results.jsonl") < 320
        assert_equals_one_process(process)


def test_a_local_ray_resumes_a_run_that_one_process_began():
    succeed(*COMMAND)
    lines = (RUN / "results.jsonl").read_bytes().splitlines(keepends=True)
    (RUN / "results.jsonl").write_bytes(b"".join(lines[:250]))
    for unfinished in (RUN / "summary.json", *RUN.glob("**/3??.*")):
        unfinished.unlink()
    assert_equals_one_process(spawn(*COMMAND, "--ray"))
