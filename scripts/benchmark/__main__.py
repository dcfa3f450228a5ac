"""Measures rankcheck beside SPIN, and rewrites results/benchmarks.md.

Run `python3 scripts/benchmark` on an idle machine. With names of sections, it only prints those.
"""

import dataclasses
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import spin
from measure import ROOT, best, once

BENCH = "scenarios/bench"
Lines = Iterator[str]


def row(*cells: object) -> str:
    return "| " + " | ".join(map(str, cells)) + " |"


def header(*titles: str) -> str:
    return row(*titles) + "\n" + "|---" * len(titles) + "|"


def seconds(time: float) -> str:
    return f"{time * 1000:.0f} ms" if time < 1 else f"{time:.3g} s"


def ratio(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def check_exchange(program: spin.Exchange) -> str:
    parameters = dataclasses.asdict(program)
    words = f"check {BENCH}/exchange.rhai --json --ranks {parameters.pop('ranks')}"
    return " --set ".join([words, *(f"{key}={value}".lower() for key, value in parameters.items())])


def against_spin() -> Lines:
    """Against SPIN

    `exchange.rhai` beside the same program in Promela, written to suit SPIN's partial-order
    reduction. SPIN's stack and hash table are fitted to the job. Our time is the whole command's.
    Both tools are also given each program with one rank's last sends left out.
    """
    yield header(
        *("Ranks, aggregators, rounds", "SPIN's states", "Build", "Search", "rankcheck"),
        *("Search / ours", "Build and search / ours", "Planted deadlock found by"),
    )
    for program in spin.Exchange(85, 2, 200), spin.Exchange(15, 15, 1, contended=True):
        planted = dataclasses.replace(program, deadlock=True)
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            build, search = spin.build(program, folder), spin.best_search(folder)
            ours = best(check_exchange(program)).seconds
            spin.build(planted, folder)
            if search.deadlock or not spin.search(folder).deadlock:
                raise SystemExit(f"SPIN has the wrong verdict on {program} or its faulty twin")
        if once(check_exchange(planted), 1).json()["findings"][0]["kind"] != "deadlock":
            raise SystemExit(f"rankcheck finds no deadlock in {planted}")
        locks = ", overlapping locks" if program.contended else ""
        yield row(
            f"{program.ranks}, {program.aggregators}, {program.rounds}{locks}",
            *(f"{search.states:,}", seconds(build), seconds(search.seconds), seconds(ours)),
            *(ratio(search.seconds / ours), ratio((build + search.seconds) / ours), "both"),
        )


def ranks() -> Lines:
    """Many ranks

    `checkpoint.rhai`: HDF5 over ROMIO's Lustre driver, through every layer.
    """
    yield header("Ranks", "Verdict", "Time", "Against 4,096", "Memory", "Lines of report")
    first = None
    for count, skip in (4096, False), (65536, False), (65536, True):
        words = f"check {BENCH}/checkpoint.rhai --ranks {count} --set skip={str(skip).lower()}"
        run = best(words, int(skip))
        first = first or run
        yield row(
            *(f"{count:,}", "fault: one rank leaves out a write" if skip else "clean"),
            *(seconds(run.seconds), ratio(run.seconds / first.seconds)),
            *(f"{run.mebibytes:,.0f} MiB", len(run.output.splitlines())),
        )


def contention() -> Lines:
    """Contention

    Each is searched to the end, and is clean.
    """
    yield header("Scenario", "Ranks", "States", "Locks", "Time")
    for name in "sieve", "append", "wildcard":
        for option in "", " --ranks 1024":
            run = best(f"check {BENCH}/{name}.rhai --json{option}")
            report = run.json()
            counts = report["ranks"], report["states"], report["counts"]["locks"]
            yield row(f"`{name}.rhai`", *(f"{count:,}" for count in counts), seconds(run.seconds))


def length() -> Lines:
    """Long programs

    Ten times the length may cost at most 100 times the time.
    """
    yield header("Scenario", "Length", "Time", "Ten times the length", "Ratio")
    for words, key, count in ("creates.rhai", "groups", 1000), ("faults.rhai", "writes", 100):
        short, long = (best(f"check {BENCH}/{words} --set {key}={n}") for n in (count, 10 * count))
        times = seconds(short.seconds), seconds(long.seconds), ratio(long.seconds / short.seconds)
        yield row(f"`{words}`", f"{count:,} {key}", *times)


def cores() -> Lines:
    """Two cores against one"""
    yield header("Command", "One core", "Two cores", "Ratio")
    for words in f"sweep {BENCH}/checkpoint.rhai --ranks 128..191", "props --cases 2000 --seed 1":
        one, two = (best(words, cores=count).seconds for count in (1, 2))
        yield row(f"`{words}`", seconds(one), seconds(two), ratio(one / two))


def shapes() -> Lines:
    """Other shapes

    The scenarios of `scenarios/bench/shapes/`, at their usual size and at ten times that.
    """
    yield header("Scenario", "Usual size", "Ten times", "Time ratio", "Memory at ten times")
    for path in sorted((ROOT / BENCH / "shapes").glob("*.rhai")):
        words = f"check {path.relative_to(ROOT)} --set scale="
        small, large = best(f"{words}1"), best(f"{words}10")
        yield row(
            *(f"`{path.name}`", seconds(small.seconds), seconds(large.seconds)),
            *(ratio(large.seconds / small.seconds), f"{large.mebibytes:,.0f} MiB"),
        )


def section(measure: Callable[[], Lines]) -> str:
    title, *about = (line.strip() for line in str(measure.__doc__).strip().splitlines())
    text = "\n".join([f"## {title}", *about, "", *measure()])
    print(text, end="\n\n", flush=True)
    return text


def main() -> None:
    sections = [against_spin, ranks, contention, length, cores, shapes]
    subprocess.run(["scripts/setup"], cwd=ROOT, check=True)
    subprocess.run(["cargo", "build", "--locked", "--release"], cwd=ROOT, check=True)
    if sys.argv[1:]:
        by_name = {measure.__name__: measure for measure in sections}
        if unknown := set(sys.argv[1:]) - set(by_name):
            raise SystemExit(f"no section {', '.join(unknown)}; there are: {', '.join(by_name)}")
        for name in sys.argv[1:]:
            section(by_name[name])
        return
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    version = subprocess.check_output(["spin", "-V"], text=True).split(" -- ")[0]
    preface = (
        "# Benchmarks\n\nWritten by `python3 scripts/benchmark`, in one run on "
        f"{len(os.sched_getaffinity(0))} cores of an {processor}, with {version}.\n"
        "Times are wall-clock, the best of three. Memory is the peak resident set."
    )
    text = "\n\n".join([preface, *map(section, sections)])
    (ROOT / "results/benchmarks.md").write_text(text + "\n")


if __name__ == "__main__":
    main()
