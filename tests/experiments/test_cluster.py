import os
import socket
import subprocess
import sys

import pytest
from study_files import outputs_in, write_study

from simulator import InputError
from simulator.experiments import pools, run_experiment

distributed = pytest.importorskip("distributed")

# Notes each load of a model and each batch. One worker is killed in its second batch, and the other waits until then.
WORKER = """
import asyncio, os, pathlib, sys, time
from distributed import Worker
from simulator.experiments import pools, worker

address, folder = sys.argv[1], pathlib.Path(sys.argv[2])
load, run = pools.load_model, worker.Worker.run

def note(event):
    with (folder / f"{event}-{os.getpid()}").open("a") as file:
        file.write(".")

def noted_load(*arguments, **options):
    note("load")
    return load(*arguments, **options)

def noted_run(self, jobs, batch_size):
    note("batch")
    if sys.argv[3] == "doomed" and (folder / f"batch-{os.getpid()}").read_text() == "..":
        os.kill(os.getpid(), 9)
    while sys.argv[3] == "lasting" and not any(p.read_text() == ".." for p in folder.glob("batch-*")):
        time.sleep(0.01)
    return run(self, jobs, batch_size)

pools.load_model, worker.Worker.run = noted_load, noted_run

async def main():
    options = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0", "nthreads": 2}
    async with Worker(address, local_directory=str(folder), **options) as running:
        await running.finished()

asyncio.run(main())
"""


def test_a_cluster_that_loses_a_worker_gives_the_same_results(tmp_path):
    path = write_study(tmp_path, "[conditions.off]\nstrict = false\nretries = 1\n[conditions.on]", requests=12)
    options = {"host": "127.0.0.1", "protocol": "tcp://", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=0, scheduler_kwargs={"dashboard": False}, **options) as cluster:
        address = cluster.scheduler_address
        roles = ("doomed", "lasting")
        doomed, lasting = (subprocess.Popen([sys.executable, "-c", WORKER, address, tmp_path, role]) for role in roles)
        try:
            with distributed.Client(address) as client:
                client.wait_for_workers(2, timeout=60)
            run_experiment(path, tmp_path / "cluster", dask=address, batch_size=2)
            assert doomed.wait(10) and lasting.poll() is None
        finally:
            for process in (doomed, lasting):
                process.kill()
                process.wait()

    run_experiment(path, tmp_path / "local")
    assert outputs_in(tmp_path / "cluster") == outputs_in(tmp_path / "local")
    assert sorted(os.listdir(tmp_path / "cluster" / "traces")) == sorted(os.listdir(tmp_path / "local" / "traces"))
    assert [each.read_text() for each in tmp_path.glob("load-*")] == [".", "."]


@pytest.mark.parametrize("scheme", ["", "http://"])
def test_a_scheduler_that_is_not_there_is_named(tmp_path, monkeypatch, scheme):
    monkeypatch.setattr(pools, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"{scheme}127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(InputError, match="cannot reach a Dask scheduler"):
            run_experiment(write_study(tmp_path), tmp_path / "out", dask=address)
