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


@mode("clean")
def atomic_and_direct() -> None:
    with shared() as file:
        file.atomic = True
        field = file.create_dataset("field", (size, 4), dtype="f8", chunks=True, track_order=True)
        field.write_direct(np.full(4, rank + 0.5), dest_sel=np.s_[rank])
        world.barrier()
        assert field[(rank + 1) % size, 0] and field.astype("f4")[...].all()
        file.require_dataset("field", (size, 4), "f8").attrs["empty"] = h5py.Empty("f4")
        file.create_dataset("names", (size,), dtype="S8")[rank] = b"rank%d" % rank


@mode("clean")
def handles_left_to_the_collector() -> None:
    file = shared()
    kept = [file.create_group(f"step{step}").create_dataset("x", (size,), dtype="i4") for step in range(3)]
    for field in kept[rank:]:
        field[rank] = field.parent.file.id.id % 7
    try:
        file["absent"]
    except KeyError:
        file.attrs["fresh"] = True
    file.close()


@mode("clean")
def virtual_and_external() -> None:
    with h5py.File(f"part{rank}.h5", "w") as part:
        part["x"] = np.full(4, rank)
    world.barrier()
    if rank == 0:
        layout = h5py.VirtualLayout((size, 4), dtype="i8")
        with h5py.File(path, "w") as file:
            for other in range(size):
                layout[other] = h5py.VirtualSource(f"part{other}.h5", "x", (4,))
                file[f"part{other}"] = h5py.ExternalLink(f"part{other}.h5", "/")
            file.create_virtual_dataset("x", layout)
    world.barrier()
    with h5py.File(path, "r") as file:
        assert file[f"part{rank}"]["x"][0] == rank == file["x"][rank, 0]


@mode("clean")
def mpi4py_file() -> None:
    file = MPI.File.Open(world, path, MPI.MODE_CREATE | MPI.MODE_WRONLY)
    tile = MPI.INT.Create_vector(4, 1, size).Commit()
    file.Set_view(4 * rank, MPI.INT, tile)
    file.Write_all(np.full(4, rank, "i4"))
    file.Close()


@mode("collective-mismatch,deadlock H5Idec_ref,H5Fclose")
def closed_on_rank0() -> None:
    file = shared()
    if rank == 0:
        file.close()
    world.barrier()


@mode("collective-mismatch H5Ldelete,H5Gunlink")
def deleted_on_rank0() -> None:
    with shared() as file:
        file.create_group("old")
        if rank == 0:
            del file["old"]


for path in sys.argv[1:]:
    MODES[path]()
    world.barrier()
