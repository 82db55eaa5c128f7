"""A real Dask scheduler and workers, on loopback."""

import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest

from daemon.config.instruments import Instrument
from daemon.config.loading import parse_config
from daemon.config.schema import Training
from daemon.errors import UserError
from daemon.store.jobs import all_jobs
from daemon.training.cluster import Cluster, ClusterError
from daemon.training.fits import Task
from daemon.training.workers import Workers
from models import simulator
from models.durations import HOUR, MINUTE
from models.interface import FitError
from tests.support.process import Process, wait_until
from tests.support.receivers import free_port
from tests.support.site import LIMITS, QUICK_MODELS
from tests.support.stalling import Stalling, StallingTask

RECORD = simulator.dam_gauge(simulator.weather(3, seed=0), seed=0).record
QUICK = Task("forecaster", Instrument(id="P1", model="last-value"), RECORD)


class Dask(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.port, self._folder = free_port(), folder
        self.address = f"tcp://127.0.0.1:{self.port}"

    def start(self, workers=1):
        self.scheduler = self._run("scheduler", "--port", self.port)
        for _ in range(workers):
            self._run("worker", self.address, "--nthreads", 1, "--local-directory", self._folder)
        self.scheduler.wait_until(lambda: self.scheduler.log.count("Starting worker compute") >= workers)
        if workers:  # loading crestwatch and these tests, at the first fit, outlasts a short patience
            patient = Cluster(self.address, 600, patience=60)
            patient.submit(StallingTask(QUICK, marker=self._folder)).result()
            patient.release()
        return self

    def _run(self, *words):
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        root = str(Path(__file__).parents[3])
        return self.enter_context(
            Process([sys.executable, "-m", "dask", *words, *local], env={"PYTHONPATH": root})
        )


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    with Dask(tmp_path_factory.mktemp("dask")) as made:
        yield made.start(workers=2)


@pytest.fixture
def connect():
    with ExitStack() as stack:

        def connected(address, timeout=600, **patience):
            stack.callback((cluster := Cluster(address, timeout, **patience)).release)
            return cluster

        yield connected


def test_the_cluster_gives_the_same_models_as_local_workers(dask, connect):
    tasks = [Task(role, Instrument(id="P1"), RECORD) for role in ("reference", "forecaster")]
    local, cluster = Workers(Training(workers=1)), connect(dask.address)
    try:
        here, there = ([pool.submit(task) for task in tasks] for pool in (local, cluster))
        assert [each.result() for each in there] == [each.result() for each in here]
    finally:
        local.release()


def test_a_fit_that_cannot_be_made_is_no_fault_of_the_cluster(dask, connect):
    task = Task("reference", Instrument(id="P1"), RECORD.before(RECORD.readings.times[5]))
    with pytest.raises(FitError):
        connect(dask.address).submit(task).result()


def test_a_worker_of_another_version_is_refused(dask, connect, monkeypatch):
    monkeypatch.setattr("daemon.training.cluster.version", lambda _: "0.0.0")
    with pytest.raises(ClusterError, match=r"the daemon has 0\.0\.0"):
        connect(dask.address).submit(QUICK).result()


def test_a_fit_whose_worker_is_killed_is_made_on_another(dask, connect, tmp_path):
    cluster = Stalling(connect(dask.address), tmp_path / "stalled")
    future = cluster.submit(QUICK)
    os.kill(wait_until(cluster.stalled_process), signal.SIGKILL)
    assert future.result() == connect(dask.address).submit(QUICK).result()


def test_a_hung_fit_times_out_and_its_worker_is_replaced(dask, connect, tmp_path):
    cluster, marker = connect(dask.address, timeout=1), tmp_path / "stalled"
    with pytest.raises(TimeoutError):
        cluster.submit(StallingTask(QUICK, marker)).result()
    with pytest.raises(ProcessLookupError):
        os.kill(int(marker.read_text()), 0)
    wait_until(lambda: cluster.count == 2)


def test_with_the_cluster_gone_warnings_go_on_and_one_incident_says_so_until_it_is_back(site, tmp_path):
    with Dask(tmp_path) as dask:
        site.workers = Stalling(Cluster(dask.start().address, 600, patience=2), tmp_path / "stalled")
        site.configure(f"{LIMITS}\n{QUICK_MODELS}", more=f'[training]\nscheduler = "{dask.address}"')
        names = ("P1", "P2", "P3")
        for name in names:
            site.history(name, np.random.default_rng(0).normal(size=100).tolist())
        with ThreadPoolExecutor(1) as pool:
            training = pool.submit(site.cycle, train=True)
            wait_until(site.workers.stalled_process)
            dask.close()
            training.result()

        site.now += MINUTE
        assert site.cycle(train=True).cycle().heard() == [("opened", "training", "yellow")]
        assert (site.last["category"], site.last["rules"]) == ("data", ["dead_cluster"])
        assert site.read({"P2": 25}, pace=HOUR) == [("opened", "P2", "orange")]
        with site.store.read() as connection:
            assert [job.kind for job in all_jobs(connection, failing=True)] == ["train"]

        dask.start()
        assert site.cycle(train=True).heard() == [("resolved", "training", "normal")]
        assert all("forecaster" in site.view(name).models for name in names)


def test_a_scheduler_with_no_workers_or_no_answer_is_a_lost_cluster(connect, tmp_path):
    with Dask(tmp_path) as dask:
        dask.start(workers=0).scheduler.wait_until(lambda: "Scheduler at" in dask.scheduler.log)
        cluster = connect(dask.address, patience=1.5)
        wait_until(lambda: "no workers" in str(cluster.submit(QUICK).exception()))
        dask.scheduler.signal(signal.SIGSTOP)
        with pytest.raises(ClusterError, match="stopped answering"):
            _ = cluster.count
        cluster.release()


def test_the_config_chooses_the_cluster_and_a_missing_extra_is_an_incident(site, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    site.workers = None
    site.configure(more=f'[training]\nscheduler = "tcp://127.0.0.1:{free_port()}"').history()
    assert site.cycle(train=True).cycle(train=True).cycle().heard() == [("opened", "training", "yellow")]
    assert "`dask` extra" in site.last["reasons"][0]["text"]


@pytest.mark.parametrize("address", ["", "host:8786", "http://host:8786", "tcp://host", "tcp://host:99999"])
def test_an_address_that_is_no_scheduler_s_is_refused(address, tmp_path):
    with pytest.raises(UserError, match=r"training\.scheduler: must be"):
        parse_config({"training": {"scheduler": address}}, tmp_path)
