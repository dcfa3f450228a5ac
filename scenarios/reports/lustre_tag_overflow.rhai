// The Lustre close report in plain MPI-IO: three 64-byte writes that span more rounds than the
// tags can number. With 1 MiB stripes, `span_mib=5242` is clean and 5243 is not.
// The fault is the MPI library's. `fixed` takes a release whose tags do not grow.

ranks(3);
let fixed = param("fixed", false);
let stripe_kib = param("stripe_kib", 1024);
let span_mib = param("span_mib", 5243);
profile("lustre", `stripe_size=${stripe_kib << 10}`, if fixed { "intel-2021.17" } else { "intel-2021.1" });
expect(if fixed { "clean" } else { "library-error" });

let file = MPI_File_open("tag.dat", #{ mode: ["create", "rdwr", "delete_on_close"] });
let offset = if rank == 0 { 0 } else { (span_mib << 20) + 64 * rank };
MPI_File_write_at_all(file, #{ offset: offset, bytes: 64 });
MPI_File_close(file);
