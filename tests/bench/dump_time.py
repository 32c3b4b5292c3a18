"""How long `cuhang dump` takes on a PyTorch process with 100 threads, beside the debuggers that could do the same."""

import json
import shutil
import subprocess
import time
from pathlib import Path

import machine
from modes import Mode
from results import Results
from rows import TORCH_WORKER
from worker import Worker, WorkerError

SECONDS, BUSY_SECONDS, PAUSE = "dump.seconds", "dump.seconds_with_a_running_thread", "dump.longest_pause_ms"


def time_command(command: list[str], log: Path) -> float:
    with open(log, "w") as output:
        start = time.perf_counter()
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        child = subprocess.Popen(command, env=machine.clean_environment(), start_new_session=True, **streams)
    try:
        # Popen.wait polls at intervals of up to 50 ms when it is given a timeout.
        while child.poll() is None and time.perf_counter() < start + 40:
            time.sleep(0.001)
        seconds, status = time.perf_counter() - start, child.returncode
    finally:
        machine.end(child)
    if status != 0:
        ending = "took over 40 s" if status is None else f"ended with status {status}"
        raise WorkerError(f"{ending}: {log.read_text(errors='replace').strip()[-300:]}")
    return seconds


def time_dump(worker: Worker, tool: Path) -> float:
    path = worker.folder / "dump.json"
    seconds = time_command([str(tool), "dump", "-o", str(path), str(worker.process.pid)], worker.folder / "cuhang.log")
    stacks = sum(thread.get("stack") is not None for thread in json.loads(path.read_text())["threads"])
    if stacks < 100:
        raise WorkerError(f"the dump holds only {stacks} stacks")
    path.unlink()
    return seconds


def time_cuhang(worker: Worker, tool: Path, results: Results) -> None:
    """Times the resting process that the peers get too, and then one with a running thread, which is watched longer."""
    for _ in range(3):
        results.add(SECONDS, "cuhang", 0, time_dump(worker, tool))
        worker.send("longest_pause")
        results.add(BUSY_SECONDS, "cuhang", 0, time_dump(worker, tool))
        worker.send("stop")
        results.add(PAUSE, "cuhang", 0, worker.receive(10) / 1000)


def time_peer(worker: Worker, command: list[str], mark_of_thread: str, results: Results) -> None:
    name, log = command[0], worker.folder / f"{command[0]}.log"
    if not shutil.which(name):
        print(f"{SECONDS}: {name} is not on PATH, so it is not compared")
        return
    try:
        seconds = time_command(command, log)
        if (shown := log.read_text(errors="replace").count(mark_of_thread)) < 100:
            raise WorkerError(f"it showed only {shown} threads")
        results.add(SECONDS, name, 0, seconds)
    except WorkerError as error:
        results.complain(f"{SECONDS}, {name}: {error}")


def measure(mode: Mode, tool: Path, results: Results, work: Path) -> None:
    worker = Worker(TORCH_WORKER, mode, {}, work)
    pid, debugger = str(worker.process.pid), "gdb" if shutil.which("gdb") else "cuda-gdb"
    try:
        worker.receive(90)
        worker.send("hundred_threads")
        worker.receive(30)
        time_cuhang(worker, tool, results)
        time_peer(worker, ["py-spy", "dump", "--native", "--pid", pid], "Thread ", results)
        time_peer(worker, [debugger, "-nx", "-batch", "-p", pid, "-ex", "thread apply all bt"], "\n#0 ", results)
    except (WorkerError, OSError, ValueError) as error:
        results.complain(f"{SECONDS}: {error}")
    finally:
        worker.kill()


def show(results: Results) -> None:
    peers = {name: series.value for name, series in results.rows.get(SECONDS, {}).items()}
    if (own := peers.pop("cuhang", None)) is None:
        return
    pause = max(results.rows[PAUSE]["cuhang"].generations[0])
    lines = [(f"cuhang dump {own:.3f} s", "under 1 s", own < 1)]
    lines += [
        (f"{name} {time:.3f} s, {time / own:.1f}x as long", "2x", time >= 2 * own) for name, time in peers.items()
    ]
    busy = results.rows[BUSY_SECONDS]["cuhang"].value
    lines.append((f"cuhang dump, with a thread running {busy:.3f} s", "under 1 s", busy < 1))
    lines.append((f"longest pause of a running thread {pause:.2f} ms", "10 ms", pause <= 10))
    print("\ndump of a PyTorch process with 100 threads")
    for figure, target, met in lines:
        print(f"  {figure:48}target {target:12}{'ok' if met else 'MISS'}")
