import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from spurious.core.errors import InputError
from spurious.lab.reproduce.catalogue import experiment
from spurious.lab.sweep import workers
from spurious.lab.sweep.job import Job, perform

NAME = "reconstruction"


def reproduce(cli, out, *more):
    return cli("reproduce", NAME, "--quick", "--out", out, "--json", *more)


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    from spurious.cli.app import run

    out = tmp_path_factory.mktemp("alone")
    assert run(["reproduce", NAME, "--quick", "--out", str(out), "--jobs", "1"]) == 0
    return (out / f"{NAME}.csv").read_text()


def test_a_dask_cluster_gives_the_same_rows(cli, expected):
    from distributed import LocalCluster

    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster:
        record = reproduce(cli, "dask", "--scheduler", cluster.scheduler_address).json
        assert cluster.scheduler.n_tasks == record["jobs"]
    assert Path(f"dask/{NAME}.csv").read_text() == expected


def test_a_killed_sweep_resumes_on_two_workers_and_loses_nothing(cli, expected):
    def finished():
        return {path: path.stat().st_mtime_ns for path in Path("out").glob("jobs/*/*.json")}

    command = [sys.executable, "-m", "spurious", "reproduce", NAME, "--quick", "--out", "out"]
    with subprocess.Popen([*command, "--jobs", "1"], start_new_session=True) as process:
        while len(finished()) < 3 and process.poll() is None:
            time.sleep(0.005)
        os.killpg(process.pid, signal.SIGKILL)
    before = finished()
    record = reproduce(cli, "out", "--jobs", 2).json
    assert 3 <= len(before) == record["resumed"] < record["jobs"]
    assert before.items() <= finished().items()
    assert Path(f"out/{NAME}.csv").read_text() == expected


def test_a_lost_cluster_says_how_to_resume(monkeypatch):
    from distributed import LocalCluster

    monkeypatch.setattr(workers, "_CONNECT_SECONDS", 2)
    jobs = [
        Job(NAME, parameters, experiment(NAME).run) for parameters in experiment(NAME).jobs(True)
    ]
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=1, **loopback) as cluster:
        finished = workers.on_cluster(jobs, cluster.scheduler_address)
        next(finished)
    with pytest.raises(InputError, match="to resume"):
        list(finished)


def test_ctrl_c_says_how_to_resume(cli, monkeypatch):
    def interrupted(jobs, count):
        yield perform(jobs[0])
        raise KeyboardInterrupt

    monkeypatch.setattr(workers, "locally", interrupted)
    result = reproduce(cli, "out")
    assert result.code == 130
    assert "to resume" in result.err
    assert len(list(Path("out").glob("jobs/*/*.json"))) == 1


@pytest.mark.parametrize("address", ["http://127.0.0.1:8787", "127.0.0.1"])
def test_a_malformed_address_is_refused_without_a_client(cli, monkeypatch, address):
    monkeypatch.setattr("distributed.Client", lambda *_, **__: pytest.fail("a client was made"))
    assert reproduce(cli, "out", "--scheduler", address).refused("cannot reach")


def test_a_missing_extra_gives_the_install_command(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert reproduce(cli, "out", "--scheduler", "127.0.0.1:1").refused('pip install ".[dask]"')


def test_bad_requests_are_refused(cli):
    Path("file").touch()
    assert cli("reproduce", "fermat", "--out", "out").refused("unknown experiment")
    assert reproduce(cli, "file").refused("cannot write")
    assert reproduce(cli, "out", "--jobs", 0).refused("jobs")
