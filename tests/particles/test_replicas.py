import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster

from yaglom import Chain, InputError, Interrupted, JumpProcess, fast

CHAIN = Chain.from_rates([[0, 1], [2, 0]], kill=[0.5, 2], branch=[2, 0.5])
QUEUE = JumpProcess([1, -1], lambda x: (1.0, 0.5 * x[0]), kill="x / 4", branch=0.5, max_events=10**18)
MODELS = {
    "steady": (CHAIN, [2, 1], 3, 3, {"keep": ["counts", "occupation"]}),
    "band": (CHAIN, [2, 1], 2, 5, {"keep": ["counts", "occupation"]}),
    "process": (QUEUE, 2, 2, 5, {"keep": ["positions", "averages"], "observables": {"x": "x"}}),
}
FOR_EVER = 1e12


def simulate(name, times=(0.5, 2), replicas=3000, seed=7, **options):
    *arguments, own = MODELS[name]
    return fast.particles(*arguments, times, replicas=replicas, seed=seed, **own | options)


def same(run, other, rows=slice(None)):
    return all(
        mine.tobytes() == theirs[rows].tobytes() for mine, theirs in zip(run.records, other.records, strict=True)
    )


def ctrl_c_past(least):
    """A real signal, from another thread, once that many replicas are done."""
    sender = threading.Thread(target=os.kill, args=(os.getpid(), signal.SIGINT))
    return lambda done, _: sender.start() if done > least and sender.ident is None else None


@pytest.mark.parametrize("name", MODELS)
def test_a_seed_gives_the_same_bits_however_the_work_is_shared(name):
    alone = simulate(name, threads=1)
    assert all(same(simulate(name, threads=threads), alone) for threads in (None, 2, 7))
    with ThreadPoolExecutor(3) as pool:
        assert same(simulate(name, executor=pool), alone)
    assert same(simulate(name, replicas=11), alone, slice(11))
    assert np.array_equal(simulate(name, keep=()).log_weight, alone.log_weight)
    assert not same(simulate(name, seed=8), alone)


def test_a_process_pool_gives_the_same_bits_and_passes_on_errors():
    expected = {name: simulate(name) for name in MODELS}
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        assert all(same(simulate(name, executor=pool), expected[name]) for name in MODELS)
        with pytest.raises(InputError, match=r"rates\[0\] is inf at 3"):
            fast.particles(JumpProcess([1], "1 / (3 - x)"), 0, 2, 2, 100, executor=pool)


def test_dask_loses_a_worker_and_not_a_bit():
    long_run = {"times": 2000, "replicas": 600}
    expected, small, lost = simulate("band", **long_run), simulate("process"), []
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster, Client(cluster) as client:
        workers = {address: psutil.Process(pid) for address, pid in client.run(os.getpid).items()}
        sockets = [found for owner in (psutil.Process(), *workers.values()) for found in owner.net_connections()]
        assert {found.laddr.ip for found in sockets if found.status == psutil.CONN_LISTEN} == {"127.0.0.1"}

        def kill_a_busy_worker(done, total):
            busy = [address for address, tasks in client.processing().items() if tasks]
            if busy and 0 < done < total and not lost:
                lost.append(workers[busy[0]])
                lost[0].kill()

        run = simulate("band", **long_run, executor=client.get_executor(), progress=kill_a_busy_worker)
        assert lost
        assert same(run, expected)
        assert same(simulate("process", executor=client.get_executor()), small)
        with pytest.raises(InputError, match="get_executor"):
            simulate("band", executor=client)


def test_pending_futures_are_bounded():
    class Counting(ThreadPoolExecutor):
        submitted, most = (), 0

        def submit(self, *arguments):
            self.submitted += (super().submit(*arguments),)
            self.most = max(self.most, sum(not future.done() for future in self.submitted))
            return self.submitted[-1]

    with Counting(1) as pool:
        simulate("band", replicas=200_000, executor=pool, threads=3)
    assert pool.most <= 6 < len(pool.submitted) < 2000


def test_progress_comes_from_the_callers_thread_and_ends_at_the_total():
    calls = []
    simulate("band", replicas=300_000, progress=lambda *counts: calls.append((*counts, threading.current_thread())))
    assert calls[-1][:2] == (300_000, 300_000)
    assert [call[0] for call in calls] == sorted(call[0] for call in calls)
    assert {call[2] for call in calls} == {threading.current_thread()}


@pytest.mark.parametrize("name", MODELS)
def test_ctrl_c_ends_a_replica_that_would_run_for_days(name):
    with pytest.raises(Interrupted, match="0 of 5 replicas") as caught:
        simulate(name, FOR_EVER, 5, progress=ctrl_c_past(0))
    assert "0 replicas" in repr(caught.value.finished)
    for thread in threading.enumerate():
        if thread.name.startswith("yaglom"):
            thread.join(30)
            assert not thread.is_alive()


def test_ctrl_c_keeps_the_finished_replicas():
    with pytest.raises(KeyboardInterrupt) as caught:
        simulate("band", 3000, 10**6, threads=3, progress=ctrl_c_past(20))
    kept = caught.value.finished
    assert 17 < kept.replicas == len(kept.counts) < 10**6
    assert same(kept, simulate("band", 3000, int(kept.replica_numbers[-1]) + 1), kept.replica_numbers)


@pytest.mark.parametrize("send", ["os.kill(os.getpid(), SIGINT)", "os.killpg(0, SIGINT)"])
def test_ctrl_c_frees_the_workers_of_a_process_pool(send, tmp_path):
    simulate("band")
    script = f"""
import os
from concurrent.futures import ProcessPoolExecutor
from signal import SIGINT
from yaglom import Chain, Interrupted, fast

flips = Chain.from_rates([[0, 1], [1, 0]])
with ProcessPoolExecutor(1) as pool:
    fast.particles(flips, [1, 1], 2, 3, 1, executor=pool)
    try:
        fast.particles(flips, [1, 1], 2, 3, {FOR_EVER}, replicas=9, executor=pool, progress=lambda *_: {send})
    except Interrupted as stop:
        print(stop)
"""
    options = {"env": os.environ | {"TMPDIR": str(tmp_path)}, "capture_output": True, "text": True, "timeout": 120}
    ended = subprocess.run([sys.executable, "-c", script], start_new_session=True, check=True, **options)
    assert ended.stdout.startswith("0 of 9 replicas")
    assert not list(tmp_path.iterdir())
