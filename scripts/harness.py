"""What the scripts that rewrite results/ share: running a command, timing it, and Markdown tables.

They run the release build of rankcheck, or the one that the variable RANKCHECK names.
"""

import csv
import json
import os
import shlex
import subprocess
import tempfile
import time
from collections.abc import Container, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
CASES = ROOT / "tests/cases"
RELEASE = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "release/rankcheck"
RANKCHECK = Path(os.environ.get("RANKCHECK", RELEASE)).absolute()
# The statuses of rankcheck that come with a result.
VERDICTS = (0, 1, 3)

Word = str | Path
Report = dict[str, Any]


class Failed(Exception):
    """A command ended with a status that was not expected."""


@dataclass(frozen=True)
class Ran:
    """A command that has ended: its wall-clock time, peak resident set and standard output."""

    status: int
    seconds: float
    mebibytes: float
    output: str

    def json(self) -> Report:
        return dict(json.loads(self.output))


def run(
    *words: Word,
    statuses: Container[int] | None = (0,),
    folder: Path = ROOT,
    env: Mapping[str, str] | None = None,
) -> Ran:
    """Runs a command, which must end with one of `statuses` if there are any."""
    with tempfile.TemporaryFile("w+", errors="replace") as errors:
        start = time.perf_counter()
        with subprocess.Popen(
            words,
            cwd=folder,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=errors,
            errors="replace",
        ) as process:
            assert process.stdout
            output = process.stdout.read()
            _, ended, usage = os.wait4(process.pid, 0)
        seconds, status = time.perf_counter() - start, os.waitstatus_to_exitcode(ended)
        if statuses is not None and status not in statuses:
            errors.seek(0)
            command = shlex.join(map(str, words))
            raise Failed(f"`{command}` ended with status {status}:\n{output}{errors.read()}".strip())
    return Ran(status, seconds, usage.ru_maxrss / 1024, output)


def rankcheck(*words: Word, folder: Path = ROOT, env: Mapping[str, str] | None = None) -> Ran:
    """Runs rankcheck. Only bad input or set-up is a failure."""
    return run(RANKCHECK, *words, statuses=VERDICTS, folder=folder, env=env)


def stack_environment(stack: str) -> dict[str, str]:
    """The variables for building and running on `stack`, with MPIEXEC, MPICC and H5PCC."""
    exports = rankcheck("stacks", "env", stack).output.splitlines()
    return os.environ | dict(shlex.split(line)[1].split("=", 1) for line in exports)


def faulty_cases() -> list[dict[str, str]]:
    """The rows of expected.tsv whose programs have a fault."""
    with (CASES / "expected.tsv").open(newline="") as table:
        return [case for case in csv.DictReader(table, delimiter="\t") if case["verdict"] == "fault"]


def row(*cells: object) -> str:
    return "| " + " | ".join(map(str, cells)) + " |"


def header(*titles: str) -> str:
    return row(*titles) + "\n" + "|---" * len(titles) + "|"


def write_result(name: str, *lines: str) -> None:
    """Rewrites results/NAME.md."""
    (ROOT / f"results/{name}.md").write_text("\n".join(lines).rstrip() + "\n")
