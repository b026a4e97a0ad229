"""One core, two threads and a Dask cluster of two processes on loopback, on the same job.

    python benchmarks/cluster.py [EXAMPLE] [--jobs filter rank] [--effort 1] [--no-kill]
    python benchmarks/cluster.py [EXAMPLE] --shares SECONDS     only one core, for that long

The wall-clock ratios need a machine with two idle cores. The shares are of processor time.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from multiprocessing import get_context
from pathlib import Path
from threading import Timer

import numpy as np
import psutil
from kills import tables

import toposieve
from toposieve.runs.workers import Threads


@contextmanager
def dask_cluster(folder):
    """The address, and the processes of the scheduler and two workers, in a folder of their own."""
    folder.mkdir()
    shared = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    shared += ["--scheduler-file", folder / "address.json"]
    worker = ["worker", "--nthreads", "1", "--no-nanny"]
    with ExitStack() as stack:
        processes = []
        for role in (["scheduler", "--port", "0"], worker, worker):
            command = [sys.executable, "-m", "dask", *role, *shared]
            processes.append(psutil.Popen(command, cwd=folder, stderr=subprocess.DEVNULL))
            stack.callback(lambda p=processes[-1]: p.poll() is None and p.kill())
        while not (folder / "address.json").exists():
            time.sleep(0.1)
        time.sleep(5)  # for the workers to join
        yield json.loads((folder / "address.json").read_text())["address"], processes


def busy_seconds(processes):
    return np.array([sum(process.cpu_times()[:2]) for process in processes])


def timed(arguments, *more):
    """Wall and processor seconds of the command."""
    command = [sys.executable, "-m", "toposieve", *map(str, [*arguments, *more])]
    began, used = time.monotonic(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return time.monotonic() - began, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used


def shares(job, problem, effort, out, time_limit=None):
    """Run the job on one core, a task at a time, and say where the processor's time goes."""
    rounds, outside, carry_out = [], [], Threads.run

    def one_by_one(self, tasks, *when):
        results, moments = [], [time.process_time()]
        for task in tasks:
            results += carry_out(self, [task], *when)
            moments.append(time.process_time())
        rounds.append(np.diff(moments))
        outside.append(time.thread_time())
        return results

    Threads.run = one_by_one
    getattr(toposieve.load(problem), job)(out, effort=effort, workers=1, time_limit=time_limit)
    work, longest, between = sum(map(sum, rounds)), sum(map(max, rounds)), outside[-1] - outside[0]
    print(f"{job}: {len(rounds)} rounds, {sum(map(len, rounds))} tasks, {work:.1f} s of work")
    print(f"  coordinator: {between:.2f} s ({between / (work + between):.1%})")
    print(
        f"  most speed-up from any number of workers: {work / (longest + between):.1f}", flush=True
    )


def in_fresh_process(*arguments):
    """Wall seconds, start-up included as it is for the command."""
    began = time.monotonic()
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        pool.submit(shares, *arguments).result()
    return time.monotonic() - began


def compare(job, problem, effort, folder, kill):
    arguments = [job, problem, "--effort", effort, "--out"]
    start_up = timed([*arguments, folder / "none", "--time-limit", 0])
    one = in_fresh_process(job, problem, effort, folder / "one")
    threads, _ = timed([*arguments, folder / "threads", "--workers", 2])
    print(f"  one core / two threads: {one / threads:.2f} (start-up is {start_up[0]:.1f} s)")
    with dask_cluster(folder / "dask") as (address, processes):
        before = busy_seconds(processes)
        wall, own = timed([*arguments, folder / "cluster", "--scheduler", address])
        scheduler, *workers = busy_seconds(processes) - before
        print(f"  cluster / two threads: {wall / threads:.2f}")
        print(
            f"  on the cluster: coordinator {own - start_up[1]:.1f} s beyond start-up, scheduler "
            f"{scheduler:.1f} s, workers {workers[0]:.1f} and {workers[1]:.1f} s"
        )
        if kill:
            killing = Timer(wall / 2, processes[1].kill)
            killing.start()
            timed([*arguments, folder / "killed", "--scheduler", address])
            assert not killing.is_alive(), "the job ended before the kill"
    others = ["threads", "cluster", *["killed"] * kill]
    equal = {name: tables(folder / name) == tables(folder / "one") != {} for name in others}
    print(f"  byte-identical to one core: {equal}", flush=True)
    return all(equal.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("example", nargs="?", default="tor_core")
    parser.add_argument("--jobs", nargs="+", default=["filter", "rank"])
    parser.add_argument("--effort", type=float, default=1.0)
    parser.add_argument("--no-kill", dest="kill", action="store_false")
    parser.add_argument("--shares", type=float, metavar="SECONDS")
    options, passed = parser.parse_args(), []
    for job in options.jobs:
        with tempfile.TemporaryDirectory() as scratch:
            problem = toposieve.example(options.example, Path(scratch, "problem")) / "problem.yaml"
            if options.shares:
                in_fresh_process(job, problem, options.effort, Path(scratch, "run"), options.shares)
            else:
                passed.append(compare(job, problem, options.effort, Path(scratch), options.kill))
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
