// Makes every call of the table that a correct program can make on a local disk.

ranks(2);
expect("clean");
let multi = param("multi", true);
let other = 1 - rank;
existing_file("old.dat", #{ size: 64 });
existing_file("old.h5", #{ hdf5: true });

let dup = MPI_Comm_dup();
let alone = MPI_Comm_split(dup, rank);
MPI_Barrier(alone);
MPI_Bcast(); MPI_Gather(); MPI_Gatherv(); MPI_Scatter(); MPI_Scatterv(); MPI_Allgather();
MPI_Allgatherv(); MPI_Alltoall(); MPI_Alltoallv(); MPI_Alltoallw(); MPI_Reduce(#{ op: "other" });
MPI_Allreduce(#{ op: "maxloc" }); MPI_Reduce_scatter(); MPI_Reduce_scatter_block(); MPI_Scan(); MPI_Exscan();
MPI_Waitall([
    MPI_Ibarrier(), MPI_Ibcast(), MPI_Igather(), MPI_Igatherv(), MPI_Iscatter(), MPI_Iscatterv(),
    MPI_Iallgather(), MPI_Iallgatherv(), MPI_Ialltoall(), MPI_Ialltoallv(), MPI_Ialltoallw(),
    MPI_Ireduce(), MPI_Iallreduce(), MPI_Ireduce_scatter(), MPI_Ireduce_scatter_block(), MPI_Iscan(),
    MPI_Iexscan(),
]);
if rank == 0 {
    MPI_Send(1); MPI_Ssend(1); MPI_Bsend(1);
    MPI_Wait(MPI_Issend(1)); MPI_Wait(MPI_Ibsend(1)); MPI_Request_free(MPI_Isend(1));
} else {
    MPI_Probe(0);
    for i in 0..5 { MPI_Recv(0); }
    MPI_Wait(MPI_Irecv(0));
}
MPI_Sendrecv(other, other);
MPI_Comm_free(alone);

let fh = MPI_File_open("all.dat", #{ comm: dup, hints: #{ cb_buffer_size: 4096 } });
// In OMPIO the ranks race inside it.
if param("preallocate", true) { MPI_File_preallocate(fh, 64); }
MPI_File_set_size(fh, 4096);
MPI_File_set_info(fh, #{ hints: #{ romio_cb_read: "enable" } });
MPI_File_sync(fh); MPI_Barrier(); MPI_File_sync(fh);
MPI_File_set_view(fh, #{ disp: 8 * rank, etype: 4, blocks: [[0, 8]], extent: 16 });
MPI_File_write(fh); MPI_Wait(MPI_File_iwrite(fh)); MPI_File_write_all(fh, #{ bytes: 16 });
MPI_Wait(MPI_File_iwrite_all(fh)); MPI_File_write_all_begin(fh); MPI_File_write_all_end(fh);
MPI_File_write_at(fh, #{ offset: 10 }); MPI_Wait(MPI_File_iwrite_at(fh, #{ offset: 11 }));
MPI_File_write_at_all(fh, #{ offset: 12 }); MPI_Wait(MPI_File_iwrite_at_all(fh, #{ offset: 13 }));
MPI_File_write_at_all_begin(fh, #{ offset: 14 }); MPI_File_write_at_all_end(fh);
MPI_File_sync(fh); MPI_Barrier(); MPI_File_sync(fh);
MPI_File_seek(fh, 0);
MPI_File_read(fh); MPI_Wait(MPI_File_iread(fh)); MPI_File_read_all(fh, #{ bytes: 16 });
MPI_Wait(MPI_File_iread_all(fh)); MPI_File_read_all_begin(fh); MPI_File_read_all_end(fh);
MPI_File_read_at(fh, #{ offset: 10 }); MPI_Wait(MPI_File_iread_at(fh)); MPI_File_read_at_all(fh);
MPI_Wait(MPI_File_iread_at_all(fh)); MPI_File_read_at_all_begin(fh); MPI_File_read_at_all_end(fh);
MPI_File_set_atomicity(fh, false);
MPI_File_close(fh);
MPI_Comm_free(dup);

let log = MPI_File_open("log.dat");
MPI_File_write_ordered(log); MPI_File_write_ordered_begin(log); MPI_File_write_ordered_end(log);
MPI_Barrier();
if rank == 0 { MPI_File_write_shared(log); MPI_Wait(MPI_File_iwrite_shared(log)); }
MPI_File_sync(log); MPI_Barrier(); MPI_File_sync(log);
MPI_File_seek_shared(log, 0);
MPI_File_read_ordered(log); MPI_File_read_ordered_begin(log); MPI_File_read_ordered_end(log);
MPI_Barrier();
if rank == 0 { MPI_File_read_shared(log); MPI_Wait(MPI_File_iread_shared(log)); }
MPI_File_close(log);
MPI_Barrier();
if rank == 0 { MPI_File_delete("log.dat"); }

let fd = open(`own${rank}.dat`, #{ create: true, truncate: true });
flock(fd, "write"); write(fd); pwrite(fd, #{ offset: 8 }); flock(fd, "unlock");
fcntl(fd, "read", #{ len: 4 }); lseek(fd, 0); read(fd); pread(fd, #{ offset: 8 }); fcntl(fd, "unlock");
ftruncate(fd, 4); fsync(fd); close(fd);
rename(`own${rank}.dat`, `new${rank}.dat`); unlink(`new${rank}.dat`);
let old = open("old.dat", #{ write: false });
pread(old, #{ bytes: 64 }); close(old);

let input = H5Fopen("old.h5");
let mesh = H5Dopen(input, "grid/mesh");
H5Dread(mesh, #{ start: [rank, 0], count: [1, 3] });
let units = H5Aopen(mesh, "units");
H5Aread(units); H5Aclose(units); H5Dclose(mesh); H5Fclose(input);

let list = H5Pset_fapl_mpio();
let copy = H5Pcopy(list);
MPI_Comm_free(H5Pget_fapl_mpio(copy));
let file = H5Fcreate("all.h5", #{ comm: copy, coll_metadata_write: true });
H5Pclose(copy); H5Pclose(list); H5Pclose(H5Fget_access_plist(file));
H5Fset_mpi_atomicity(file, false);
H5Fclose(H5Freopen(file));
let group = H5Gcreate(file, "a/b", #{ intermediate: true });
H5Fclose(H5Iget_file_id(group));
H5Iinc_ref(group); H5Idec_ref(group);
let field = H5Dcreate(group, "field", #{ dims: [2, 4], chunk: [1, 4], maxdims: [H5S_UNLIMITED, 4] });
let flat = H5Dcreate(group, "flat", #{ dims: [8], datatype: "double" });
H5Dset_extent(field, [4, 4]);
let rows = #{ start: [rank, 0], stride: [2, 1], count: [2, 4], collective: true };
H5Dwrite(field, rows); H5Dread(field, rows);
if multi {
    let parts = [#{ dataset: flat, start: [4 * rank], count: [4] }, #{ dataset: field, start: [rank, 0], count: [1, 4] }];
    H5Dwrite_multi(parts, #{ collective: true }); H5Dread_multi(parts, #{ collective: true });
}
let attribute = H5Acreate(field, "time", #{ dims: [2] });
H5Awrite(attribute, #{ value: 7 }); H5Aclose(attribute);
H5Dclose(flat); H5Dclose(field); H5Gclose(group);
H5Tclose(H5Tcommit(file, "type")); H5Tclose(H5Topen(file, "type"));
H5Gclose(H5Gopen(file, "a")); H5Oclose(H5Oopen(file, "a/b"));
H5Oget_info(file, "a"); H5Oset_comment(file, "a");
H5Fflush(file); H5Fclose(file);

let file = H5Fcreate("links.h5");
H5Gclose(H5Gcreate(file, "g"));
H5Aclose(H5Acreate(file, "x", #{ object: "g" }));
H5Arename(file, "x", "y", #{ object: "g" }); H5Adelete(file, "y", #{ object: "g" });
H5Lcreate_hard(file, "g", file, "hard"); H5Lcreate_soft(file, "g", file, "soft");
H5Ocopy(file, "g", file, "copy"); H5Lmove(file, "copy", file, "moved"); H5Ldelete(file, "moved");

// The rest branch on replies. A wrong reply aborts the job.
if param("branches", true) {
    let fh = MPI_File_open("all.dat");
    let request = MPI_Irecv(other);
    MPI_Send(other, #{ value: 5 });
    let right = MPI_Waitany([request]) == 0 && MPI_Test(request)
        && MPI_Sendrecv(other, other, #{ value: 40 + rank, status: true }).value == 40 + other
        && MPI_Allreduce(#{ value: 3 + rank }) == 7 && MPI_Bcast(#{ value: 9 - rank }) == 9
        && MPI_File_get_size(fh) == 4096 && MPI_File_get_position_shared(fh) == 0
        && access("old.dat") && stat("old.dat") == 64 && stat("none") == -1
        && H5Lexists(file, "hard") && !H5Aexists(file, "x");
    if !right { MPI_Abort(); }
    MPI_File_close(fh);
}
H5Fclose(file);
H5close();
MPI_Finalize();
