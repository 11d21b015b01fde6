"""The time and the memory of a whole process, on Linux."""

import subprocess
import time
from pathlib import Path


def heap_of(process: int) -> int:
    """The resident bytes that no file backs, with those of its children."""
    try:
        lines = Path(f"/proc/{process}/status").read_text().splitlines()
        children = Path(f"/proc/{process}/task/{process}/children").read_text().split()
    except (FileNotFoundError, ProcessLookupError):
        return 0
    own = sum(1024 * int(line.split()[1]) for line in lines if line.startswith("RssAnon"))
    return own + sum(heap_of(int(child)) for child in children)


def measure(command: list[str]) -> tuple[float, int]:
    """The best time of four runs, or of fewer past ten seconds, and the peak heap in the first."""
    start = time.perf_counter()
    heap, process = 0, subprocess.Popen(command, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        heap = max(heap, heap_of(process.pid))
        time.sleep(0.005)
    times = [time.perf_counter() - start]
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, command)
    while len(times) < 4 and sum(times) < 10:
        start = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        times.append(time.perf_counter() - start)
    return min(times), heap
