//! The rank program's source, which the command carries, and its builds in the user's cache.
//!
//! `mpi` and `hdf5-metno-sys` bind one stack when they are built, so each stack gets its own build.

use std::hash::{BuildHasher, Hash};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result};
use rustc_hash::FxBuildHasher;

use crate::process::output_of;
use crate::stack::{Stack, cache_folder};

/// The functions that the rank program and reproducers share.
pub(crate) const HELPERS: &str = include_str!("../rank/c/helpers.c");
/// The C source of the stand-in for Lustre's striping ioctls. Its first lines say how to preload it.
pub const LUSTRE_STAND_IN: &str = include_str!("../rank/c/stripes.c");

const SOURCES: [(&str, &str); 12] = [
    ("Cargo.toml", include_str!("../rank/Cargo.toml.in")),
    ("Cargo.lock", include_str!("../rank/Cargo.lock.in")),
    ("build.rs", include_str!("../rank/build.rs")),
    ("c/helpers.c", HELPERS),
    ("c/runtime.c", include_str!("../rank/c/runtime.c")),
    ("c/stripes.c", LUSTRE_STAND_IN),
    ("src/functions.rs", include_str!("../rank/src/functions.rs")),
    ("src/log.rs", include_str!("../rank/src/log.rs")),
    ("src/machine.rs", include_str!("../rank/src/machine.rs")),
    ("src/main.rs", include_str!("../rank/src/main.rs")),
    ("src/script.rs", include_str!("../rank/src/script.rs")),
    ("src/watch.rs", include_str!("../rank/src/watch.rs")),
];

const NEEDS: &str = "the rank program is built once for each stack, which needs cargo and libclang \
                     (see `rankcheck doctor`); without them, `rankcheck reproduce` writes C for h5pcc";

fn digest(value: impl Hash) -> String {
    format!("{:016x}", FxBuildHasher.hash_one(value))
}

/// Stands for the headers and libraries that a build binds.
fn libraries(stack: &Stack) -> String {
    let files = [stack.mpicc.clone(), stack.hdf5_lib.join("libhdf5.so")];
    digest(files.map(|file| (file.canonicalize().ok(), file.metadata().map(|m| m.len()).ok())))
}

/// Where the build for `stack` is, or will be.
pub fn path(stack: &Stack) -> Result<PathBuf> {
    let name = format!("rank-{}-{}", digest(SOURCES), libraries(stack));
    Ok(cache_folder()?.join("rank").join(name))
}

/// The rank program for `stack`, which is built if the cache lacks it.
pub fn get(stack: &Stack) -> Result<PathBuf> {
    let program = path(stack)?;
    if !program.exists() {
        let folder = program.with_file_name("build");
        fs::create_dir_all(&folder)?;
        let turn = fs::File::create(folder.join("lock"))?;
        turn.lock()?;
        if !program.exists() {
            fs::rename(build(stack, &folder).context(NEEDS)?, &program)?;
        }
    }
    Ok(program)
}

/// All stacks share `folder`, so that what does not depend on them is compiled once.
fn build(stack: &Stack, folder: &Path) -> Result<PathBuf> {
    for (name, text) in SOURCES {
        let file = folder.join(name);
        fs::create_dir_all(file.parent().unwrap_or(folder))?;
        fs::write(file, text)?;
    }
    // `hdf5-metno-sys` wants one prefix with `include` and `lib`, which Debian does not have.
    let prefix = folder.join("hdf5");
    fs::create_dir_all(&prefix)?;
    for (name, target) in [("include", &stack.hdf5_include), ("lib", &stack.hdf5_lib)] {
        _ = fs::remove_file(prefix.join(name));
        symlink(target, prefix.join(name))?;
    }
    let cargo = |arguments: &[&str]| {
        let mut cargo = stack.command("cargo");
        // Settings that would choose other libraries, or that were meant for another build.
        for key in ["MPI_PKG_CONFIG", "CRAY_MPICH_DIR", "HDF5_VERSION", "CARGO_BUILD_TARGET"] {
            cargo.env_remove(key);
        }
        cargo.env("MPICC", &stack.mpicc).env("HDF5_DIR", &prefix);
        cargo.env("RANK_RPATH", &stack.hdf5_lib).env("CARGO_TARGET_DIR", folder.join("target"));
        output_of(cargo.current_dir(folder).args(arguments).args(["--locked", "--quiet"]))
    };
    cargo(&["clean", "-p", "mpi-sys", "-p", "hdf5-metno-sys", "-p", "rankcheck-rank"])?;
    cargo(&["build"])?;
    Ok(folder.join("target/debug/rankcheck-rank"))
}

/// Whether the MPI library that `program` loads on `stack` has ROMIO's Lustre driver in it.
pub(crate) fn has_lustre_driver(stack: &Stack, program: &Path) -> Result<bool> {
    let loaded = output_of(stack.command("ldd").arg(program))?;
    let libraries =
        loaded.split_whitespace().filter(|word| word.starts_with('/') && word.contains("/libmpi"));
    let contents = libraries.map(fs::read).collect::<io::Result<Vec<_>>>()?;
    Ok(contents.iter().any(|bytes| memchr::memmem::find(bytes, b"ADIOI_LUSTRE_").is_some()))
}
