//! The stacks that have names: Debian's, and those that the user registered.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{COMPONENT, Location, Stack};

const VERSION: u32 = 1;

/// Name, suffix of the commands, and Open MPI's MPI-IO component.
const DEBIAN: [(&str, &str, Option<&str>); 3] = [
    ("mpich", "mpich", None),
    ("openmpi", "openmpi", Some("ompio")),
    ("openmpi-romio", "openmpi", Some("romio321")),
];

#[derive(Serialize, Deserialize)]
struct Entry {
    version: u32,
    location: Location,
}

fn debian() -> impl Iterator<Item = (&'static str, Location)> {
    DEBIAN.into_iter().filter_map(|(name, suffix, component)| {
        let installed = |tool| {
            Some(Path::new("/usr/bin").join(tool).with_extension(suffix))
                .filter(|path| path.exists())
        };
        let env =
            component.map(|component| (COMPONENT.into(), component.into())).into_iter().collect();
        Some((
            name,
            Location {
                h5pcc: Some(installed("h5pcc")?),
                mpiexec: Some(installed("mpiexec")?),
                env,
            },
        ))
    })
}

fn folder() -> Result<PathBuf> {
    let config = dirs::config_dir().context("there is no home folder; set XDG_CONFIG_HOME")?;
    Ok(config.join("rankcheck/stacks"))
}

fn file(name: &str) -> Result<PathBuf> {
    let plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    ensure!(
        plain && !name.is_empty(),
        "a stack's name consists of letters, digits, `.`, `_` and `-`"
    );
    Ok(folder()?.join(format!("{name}.json")))
}

/// The names of Debian's stacks, where they are installed, and of the registered ones.
pub fn names() -> Result<Vec<String>> {
    let files = fs::read_dir(folder()?).into_iter().flatten().flatten();
    let registered =
        files.filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".json")?.to_owned()));
    Ok(debian().map(|(name, _)| name.to_owned()).chain(registered.sorted()).unique().collect())
}

pub(super) fn location(name: &str) -> Result<Location> {
    if name == Stack::DEFAULT {
        return Ok(Location::default());
    }
    let path = file(name)?;
    if path.exists() {
        return parse(&fs::read_to_string(&path)?)
            .with_context(|| format!("cannot read {}", path.display()));
    }
    let known = names()?.into_iter().chain([Stack::DEFAULT.into()]).join(", ");
    let found = debian().find(|(debian, _)| *debian == name).map(|(_, location)| location);
    found.with_context(|| format!("no stack is named `{name}`; there are: {known}"))
}

fn parse(json: &str) -> Result<Location> {
    let Entry { version, location } = serde_json::from_str(json)?;
    ensure!(version == VERSION, "stack format {version} is not known to this release");
    Ok(location)
}

/// Gives the installation at `location` a name, if it works.
pub fn register(name: &str, location: &Location) -> Result<Stack> {
    ensure!(![Stack::DEFAULT, "all"].contains(&name), "the name `{name}` is reserved");
    let path = file(name)?;
    let stack = Stack::probe(name, location)?;
    let (h5pcc, mpiexec) = (Some(stack.h5pcc.clone()), stack.mpiexec.clone());
    let entry =
        Entry { version: VERSION, location: Location { h5pcc, mpiexec, env: stack.env.clone() } };
    crate::write_atomically(&path, serde_json::to_string_pretty(&entry)? + "\n")?;
    Ok(stack)
}

/// Forgets a registered stack. The installation stays.
pub fn unregister(name: &str) -> Result<()> {
    let removed = fs::remove_file(file(name)?);
    let unknown = removed.as_ref().is_err_and(|error| error.kind() == ErrorKind::NotFound);
    ensure!(!unknown, "no stack named `{name}` is registered");
    Ok(removed?)
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_entry_of_the_first_format_opens() {
        let stored =
            r#"{"version":1,"location":{"h5pcc":"/opt/bin/h5pcc","mpiexec":null,"env":{"A":"b"}}}"#;
        assert_eq!(super::parse(stored).unwrap().env["A"], "b");
        assert!(super::parse(&stored.replace(":1,", ":2,")).is_err());
    }
}
