"""Runs the command as a user does, and measures it."""

import json
import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
RANKCHECK = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "release/rankcheck"


@dataclass(frozen=True)
class Measured:
    seconds: float
    mebibytes: float
    output: str

    def json(self) -> Any:
        return json.loads(self.output)


def once(words: str, status: int = 0, cores: int | None = None) -> Measured:
    """`rankcheck WORDS`, which must end with `status`."""
    allowed = ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))
    pinned = ["taskset", "--cpu-list", allowed] if cores else []
    command = [*pinned, str(RANKCHECK), *words.split()]
    start = time.perf_counter()
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        output = process.stdout.read()
        _, ended, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if os.waitstatus_to_exitcode(ended) != status:
        raise SystemExit(f"`rankcheck {words}` did not end with status {status}:\n{output}")
    return Measured(seconds, usage.ru_maxrss / 1024, output)


def best(words: str, status: int = 0, cores: int | None = None) -> Measured:
    """The fastest of three."""
    return min((once(words, status, cores) for _ in range(3)), key=lambda run: run.seconds)
