"""h5py and mpi4py, for 3 ranks. The arguments name the modes to run, as in modes.h."""

import sys
from collections.abc import Callable
from typing import Any

import h5py  # type: ignore
import numpy as np  # type: ignore
from mpi4py import MPI  # type: ignore

Mode = Callable[[], None]
MODES: dict[str, Mode] = {}
world = MPI.COMM_WORLD
rank, size = world.rank, world.size


def mode(_expected: str) -> Callable[[Mode], Mode]:
    return lambda run: MODES.setdefault(run.__name__, run)


def shared(how: str = "w") -> Any:
    return h5py.File(path, how, driver="mpio", comm=world)


@mode("clean")
def slices() -> None:
    with shared() as file:
        grid = file.create_dataset("run/grid", (size, 8), dtype="f4", fillvalue=-1)
        grid[rank, ::2] = rank
        grid[rank, [1, 5]] = [1, 2]
        with grid.collective:
            grid[rank] = np.arange(8) + rank
        file["axis"] = np.linspace(0, 1, 8)
        file["time"] = 0.5
        file.attrs.update(title="run", steps=[1, 2, 3], fixed=np.bytes_("text"), flag=True)
        file.attrs["title"] = "second run"
        file.attrs.modify("steps", [4, 5, 6])
        del file.attrs["flag"]


@mode("clean")
def appends() -> None:
    for step in range(3):
        with shared("a") as file:
            group = file.require_group("series")
            if "energy" not in group:
                group.create_dataset("energy", (0, size), maxshape=(None, size), chunks=(2, size), dtype="f8")
            energy = group["energy"]
            energy.resize(step + 1, axis=0)
            energy[step, rank] = rank
            file.flush()


@mode("clean")
def links_and_scales() -> None:
    with shared() as file:
        file["record"] = np.dtype([("id", "i4"), ("mass", "f8")], align=True)
        rows = file.create_dataset("rows", (size,), dtype=file["record"])
        rows[rank] = (rank, 1.0)
        file["x"] = np.arange(size)
        file["x"].make_scale("x")
        rows.dims[0].attach_scale(file["x"])
        file["soft"], file["hard"] = h5py.SoftLink("/rows"), rows
        file.attrs["rows"] = rows.ref
        file.move("hard", "moved")
        file.flush()
        file.copy("x", "copied")
        del file["moved"]
        file[file.attrs["rows"]].attrs["seen"] = 1


@mode("clean")
def browse_on_rank0() -> None:
    slices()
    with shared("r") as file:
        if rank == 0:
            file.visititems(lambda _, item: print(item, dict(item.attrs), item.file.filename, file=sys.stderr))
            assert file.get("absent") is None and list(file) and file["run/grid"][...].any()
    world.barrier()
    with h5py.File(path, "r") as file:
        assert file["time"][()] == 0.5


@mode("clean")
def compressed() -> None:
    with shared() as file:
        field = file.create_dataset("field", (size, 64), chunks=(2, 16), compression="gzip", shuffle=True, dtype="i4")
        with field.collective:
            field[rank] = rank


@mode("clean")
def gathered_objects() -> None:
    counts = world.allgather(rank + 1)
    parts = world.gather(np.arange(counts[rank]))
    world.isend({"from": rank}, (rank + 1) % size).wait() if rank == 0 else None
    assert rank != 1 or world.recv(source=0) == {"from": 0}
    if world.allreduce(rank) and parts:
        with h5py.File(path, "w") as file:
            file["all"] = np.concatenate(parts)
    world.bcast("written")
    with shared("r+") as file:
        file["all"][rank] = world.scan(1)


@mode("argument-mismatch H5Dcreate")
def own_length() -> None:
    with shared() as file:
        file.create_dataset("particles", data=np.zeros(4 + rank))


@mode("data-race H5Dwrite")
def own_data() -> None:
    with shared() as file:
        file["particles"] = np.full(4, rank)


@mode("argument-mismatch H5Gcreate")
def own_group() -> None:
    with shared() as file:
        file.create_group(f"rank{rank}")


@mode("argument-mismatch H5Awrite")
def own_attribute() -> None:
    with shared() as file:
        file.attrs["host"] = f"node{rank}"


@mode("collective-mismatch H5Dwrite")
def empty_slice_skips_the_write() -> None:
    with shared() as file:
        field = file.create_dataset("field", (2,), dtype="i4")
        with field.collective:
            field[rank : rank + 1] = np.full(min(1, 2 - rank), rank)


@mode("collective-mismatch H5Dset_extent")
def resize_on_rank0() -> None:
    with shared() as file:
        field = file.create_dataset("field", (2,), maxshape=(None,), chunks=(2,), dtype="i4")
        if rank == 0:
            field.resize((8,))


@mode("library-error H5Dwrite")
def compressed_independently() -> None:
    with shared() as file:
        file.create_dataset("field", (size, 4), compression="gzip", dtype="i4")[rank] = rank


@mode("library-error H5Gcreate")
def created_twice() -> None:
    with shared() as file:
        file.create_group("run")
        file.create_group("run")


@mode("collective-mismatch,deadlock H5Dcreate,H5Idec_ref,H5Fclose")
def exception_on_one_rank() -> None:
    with shared() as file:
        file.create_dataset("field", (size // (rank - 1) ** 2,), dtype="i4")


for path in sys.argv[1:]:
    MODES[path]()
    world.barrier()
