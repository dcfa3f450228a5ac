//! What `--profile` takes: names, variants and settings.

use documented::DocumentedFields;
use itertools::Itertools;
use rankcheck_model::Profile;
use rankcheck_model::profile::{Defect, Driver, FileSystem, Fork, Locks, MpiIo, NAMED};
use serde_json::{Value, json};
use strum::{EnumMessage, IntoEnumIterator};

use super::{columns, sentence, table};

const INTRODUCTION: &str = "\
# Profiles

A profile says which libraries and which file system are modelled. `--profile` takes a name, a
variant or a setting, and can be repeated. Each sets only its own part, and a later one wins. A
scenario's own `profile(...)` comes first. `rankcheck profiles --markdown` writes this page.

To see what some names add up to:

```console
$ rankcheck profiles hdf5-1.10 lustre stripe_count=8
HDF5 1.10.8, ROMIO 4.3.2 (lustre), lustre file system, coherent locks, 1 to a node
...
```";

const VARIANTS: &str = "\
A variant is a protocol as it was before a fix. Naming it switches its steps on, whatever the
release; `mended=NAME` switches them off.";

/// The names alone, for scripts.
pub fn names() -> Value {
    json!({
        "profiles": NAMED.iter().map(|named| named.name).collect_vec(),
        "variants": Defect::all().collect_vec(),
        "settings": Profile::default(),
    })
}

/// Every name, variant and setting.
pub fn list() -> String {
    let named = columns(NAMED.iter().map(|named| (named.name, named.description)));
    let variants = columns(Defect::all().map(|d| (d.name(), sentence(d.description()))));
    let settings = Profile::default().settings().into_iter();
    let settings = columns(settings.map(|(key, value)| (format!("{key}={value}"), meaning(key))));
    format!(
        "Profiles:\n{named}\n\nVariants:\n{variants}\n\nSettings, with their defaults:\n{settings}"
    )
}

/// The settings of `profile`, and the defects that it has.
pub fn describe(profile: &Profile) -> String {
    let settings = columns(profile.settings());
    let defects = Defect::all().filter(|&defect| profile.has(defect));
    let defects = columns(defects.map(|d| (d.name(), sentence(d.description()))));
    let defects = if defects.is_empty() { "  none" } else { &defects };
    format!("{profile}\n\nSettings:\n{settings}\n\nModelled defects:\n{defects}")
}

/// `docs/profiles.md`.
pub fn page() -> String {
    let code = |words: &[&str]| words.iter().map(|word| format!("`{word}`")).join(" ");
    let named = NAMED.iter().map(|n| [code(&[n.name]), n.description.into(), code(n.settings)]);
    let variants =
        Defect::all().map(|d| [code(&[d.name()]), sentence(d.description()), code(d.habitat())]);
    let settings = Profile::default().settings().into_iter();
    let settings = settings.map(|(key, value)| [code(&[key]), value, meaning(key)]);
    [
        INTRODUCTION,
        "## Names",
        &table(["Name", "Stands for", "Applies"], named),
        "## Settings",
        &table(["Key", "Default", "Meaning"], settings),
        "## Variants",
        VARIANTS,
        &table(
            ["Variant", "What differs, and the release that fixed it", "Also applies"],
            variants,
        ),
    ]
    .join("\n\n")
}

fn meaning(key: &str) -> String {
    fn choices<T: IntoEnumIterator + EnumMessage + std::fmt::Display>() -> String {
        T::iter().map(|t| format!("`{t}`: {}", t.get_documentation().unwrap_or_default())).join(" ")
    }
    let choices = match key {
        "mpiio" => choices::<MpiIo>(),
        "fork" => choices::<Fork>(),
        "driver" => choices::<Driver>(),
        "filesystem" => choices::<FileSystem>(),
        "locks" => choices::<Locks>(),
        _ => String::new(),
    };
    sentence(&format!("{} {choices}", Profile::get_field_docs(key).unwrap_or_default()))
}
