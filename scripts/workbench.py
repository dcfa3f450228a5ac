"""Builds and runs C and Python programs on a stack, alone and under `rankcheck run`."""

from pathlib import Path

from harness import Ran, Word, rankcheck, run, stack_environment


class Workbench:
    """A stack, and a new folder to work in."""

    def __init__(self, stack: str, work: Path) -> None:
        work.mkdir(parents=True)
        self.work, self.env = work, stack_environment(stack)

    def rankcheck(self, *words: Word) -> Ran:
        return rankcheck(*words, folder=self.work, env=self.env)

    def build(self, source: Path, *flags: str) -> list[Word]:
        """The command that runs `source`."""
        if source.suffix == ".py":
            return ["/usr/bin/python3", source]
        compiler = [self.env["H5PCC"], "-shlib"] if "hdf5.h" in source.read_text() else [self.env["MPICC"]]
        run(*compiler, "-g", *flags, source, "-o", source.stem, folder=self.work, env=self.env)
        return [self.work / source.stem]

    def launch(self, program: list[Word], ranks: int) -> list[Word]:
        for old in self.work.glob("out.h5*"):
            old.unlink()
        return [self.env["MPIEXEC"], "-n", str(ranks), *program, "out.h5"]

    def check(self, program: list[Word], ranks: int, out: str) -> str:
        """The kind that `rankcheck run` finds, or else its verdict."""
        report = self.rankcheck("run", "--json", "--out", out, "--", *self.launch(program, ranks)).json()
        return str(report["findings"][0]["kind"] if report["findings"] else report["verdict"])

    def alone(self, program: list[Word], ranks: int, seconds: int) -> str:
        """How the program ends with no rankcheck around it. After `seconds` it counts as hung."""
        limited = "timeout", "-k", "2", str(seconds), *self.launch(program, ranks)
        status = run(*limited, statuses=None, folder=self.work, env=self.env).status
        return {0: "pass", 124: "hang", 137: "hang", -9: "hang"}.get(status, "error")
