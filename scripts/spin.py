"""The program of scenarios/bench/exchange.rhai in Promela, and SPIN's search of it.

The model suits SPIN's partial-order reduction: every channel has one reader and one writer and
declares so, and data stays local. A barrier is two laps of a token round a ring.
"""

import re
from dataclasses import dataclass
from pathlib import Path

from harness import run


@dataclass(frozen=True)
class Exchange:
    ranks: int
    aggregators: int
    rounds: int
    contended: bool = False
    deadlock: bool = False

    def barrier(self, rank: int, token: int) -> str:
        lap = [f"ring{rank}?{token}", f"ring{(rank + 1) % self.ranks}!{token}"]
        return "; ".join(2 * (lap[::-1] if rank == 0 else lap))

    def process(self, rank: int) -> str:
        aggregates = rank < self.aggregators
        outgoing = [f"data{rank}_{to}" for to in range(self.aggregators) if to != rank]
        incoming = [f"data{by}_{rank}" for by in range(self.ranks) if aggregates and by != rank]
        sends = "; ".join(f"{channel}!1" for channel in outgoing) or "skip"
        if self.deadlock and rank == self.ranks - 1:
            sends = f"if :: round < {self.rounds - 1} -> {sends} :: else fi"
        turn = [self.barrier(rank, 4), sends, *(f"{channel}?1" for channel in incoming)]
        if aggregates:
            shared = "atomic { !held -> held = true }; updates++; held = false"
            turn.append(shared if self.contended else "own = 1; own = 0")
        statements = [
            "bit own; short round",
            "xr " + ", ".join([f"ring{rank}", *incoming]),
            "xs " + ", ".join([f"ring{(rank + 1) % self.ranks}", *outgoing]),
            *(self.barrier(rank, token) for token in (1, 2, 3)),
            f"do :: round < {self.rounds} -> {'; '.join(turn)}; round++ :: else -> break od",
            *(self.barrier(rank, token) for token in (5, 6)),
        ]
        return f"active proctype rank{rank}() {{\n" + ";\n".join(statements) + "\n}"

    def promela(self) -> str:
        ranks = range(self.ranks)
        channels = [f"ring{rank}" for rank in ranks]
        channels += [f"data{by}_{to}" for by in ranks for to in range(self.aggregators) if by != to]
        declarations = [f"chan {channel} = [1] of {{ byte }};" for channel in channels]
        return "\n".join(["bool held; short updates;", *declarations, *map(self.process, ranks)])


@dataclass(frozen=True)
class Search:
    states: int
    depth: int
    seconds: float
    deadlock: bool


def build(program: Exchange, folder: Path) -> float:
    """Makes the verifier in `folder`, and returns the seconds that took."""
    (folder / "exchange.pml").write_text(program.promela())
    generated = run("spin", "-a", "exchange.pml", folder=folder)
    compile_pan = ["cc", "-w", "-O2", "-DSAFETY", "-DVECTORSZ=8192", "-o", "pan", "pan.c"]
    return generated.seconds + run(*compile_pan, folder=folder).seconds


def search(folder: Path, depth: int = 5_000_000, table_bits: int = 24) -> Search:
    ran = run("./pan", "-n", f"-m{depth}", f"-w{table_bits}", folder=folder)
    output, seconds = ran.output, ran.seconds
    deadlock = "pan:1: invalid end state" in output
    complete = "errors: 0" in output and not re.search("not completed|too small", output)
    figures = re.search(r"depth reached (\d+).*?([\d.e+]+) states, stored", output, re.DOTALL)
    if not figures or not (deadlock or complete):
        raise SystemExit(f"SPIN gave no result:\n{output}")
    return Search(int(float(figures[2])), int(figures[1]), seconds, deadlock)


def best_search(folder: Path) -> Search:
    """The best of three, with the stack and the hash table fitted to the job."""
    first = search(folder)
    fitted = (search(folder, first.depth + 100, first.states.bit_length() + 1) for _ in range(3))
    return min(fitted, key=lambda found: found.seconds)
