//! Compiles the C parts with the stack's `mpicc`, and lets them stand before the libraries.

use std::env;

fn main() {
    let variable = |name| env::var(name).unwrap_or_else(|_| panic!("{name} is not set"));
    cc::Build::new()
        .compiler(variable("MPICC"))
        .include(variable("DEP_HDF5_INCLUDE"))
        .define("_GNU_SOURCE", None)
        .files(["c/runtime.c", "c/stripes.c"])
        .link_lib_modifier("+whole-archive")
        .compile("runtime");
    println!("cargo::rerun-if-changed=c");
    println!("cargo::rustc-link-arg=-rdynamic");
    println!("cargo::rustc-link-arg=-Wl,-rpath,{}", variable("RANK_RPATH"));
    println!("cargo::rustc-check-cfg=cfg(multi_dataset)");
    if env::var_os("DEP_HDF5_VERSION_1_14_0").is_some() {
        println!("cargo::rustc-cfg=multi_dataset");
    }
}
