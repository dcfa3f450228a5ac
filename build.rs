//! `rankcheck example` embeds the scenarios, so a new or changed one must rebuild the command.

fn main() {
    println!("cargo::rerun-if-changed=scenarios");
}
