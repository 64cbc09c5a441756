#!/usr/bin/env python3
"""What a journal and a memory add to the CPU time of 500 agents of 5 rounds.

Usage: stores.py PROGRAM [RUNS]

PROGRAM is the example `load`, built with the feature `memory`. Exits 1 unless the journal takes at most 1.5 times the
CPU of no store, and the journal with the memory at most 2 times.
"""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from compare import measure

LOADS = {"no store": [], "sessions": ["LOAD_SESSIONS"], "sessions and memory": ["LOAD_SESSIONS", "LOAD_MEMORY"]}


def cpu_with(variables: list[str], program: Path, port: str, api: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update({name: f"{folder}/{name}.db" for name in variables})
        seconds = measure(program, port, api, "loop-5x500")[0]
    for name in variables:
        del os.environ[name]
    return seconds


def main() -> int:
    program, runs = Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 5
    server = subprocess.Popen([sys.executable, Path(__file__).with_name("fake_llm.py")], stdout=subprocess.PIPE, text=True)
    port = server.stdout.readline().strip()
    is_met = True
    try:
        for api in ("anthropic", "openai"):
            rounds = [[cpu_with(variables, program, port, api) for variables in LOADS.values()] for _ in range(runs)]
            cpu = [statistics.median(times) for times in zip(*rounds)]
            print(f"{api:9}", *(f"| {name} {time:.2f} s, {time / cpu[0]:.2f}x" for name, time in zip(LOADS, cpu)))
            is_met &= cpu[1] <= 1.5 * cpu[0] and cpu[2] <= 2 * cpu[0]
    finally:
        server.terminate()
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
