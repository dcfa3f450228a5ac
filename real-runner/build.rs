//! Compiles the recorder. Cargo installs no shared library, so the crate embeds this one.

use std::env::var_os;
use std::path::Path;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=recorder");
    let setting = |name| var_os(name).expect("Cargo sets this variable");
    let options =
        ["opt-level=2", "lto", "codegen-units=1", "strip=symbols", "force-frame-pointers=yes"];
    let mut rustc = Command::new(setting("RUSTC"));
    rustc.args([
        "recorder/lib.rs",
        "--edition=2024",
        "--crate-type=cdylib",
        "--crate-name=recorder",
    ]);
    rustc.args(options.iter().flat_map(|option| ["-C", option]));
    rustc.arg("--target").arg(setting("TARGET"));
    rustc.args(var_os("RUSTC_LINKER").map(|linker| format!("-Clinker={}", linker.display())));
    rustc.arg("-o").arg(Path::new(&setting("OUT_DIR")).join("librankcheck.so"));
    assert!(rustc.status().expect("rustc starts").success(), "the recorder does not compile");
}
