//! From return addresses to the user's files and lines.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

use addr2line::Loader;
use itertools::Itertools;
use rankcheck_model::program::Site;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::format::{Key, Origin};
use super::log::{Log, Logged, Place};

/// What was read from the job's binaries. It is stored, so that a later check needs none of them.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Symbols {
    #[serde(with = "pairs")]
    sites: FxHashMap<Place, Arc<Site>>,
    /// The binaries that have HDF5 linked into them.
    pub static_hdf5: BTreeSet<String>,
}

mod pairs {
    use super::*;
    type Sites = FxHashMap<Place, Arc<Site>>;

    pub fn serialize<S: serde::Serializer>(sites: &Sites, to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(sites)
    }

    pub fn deserialize<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Sites, D::Error> {
        Ok(Vec::deserialize(from)?.into_iter().collect())
    }
}

/// Whether `binary` is still the file that the job ran.
fn is_unchanged(binary: &str, time: i64) -> bool {
    fs::metadata(binary).is_ok_and(|file| {
        file.is_file() && file.mtime().wrapping_mul(1_000_000_000) + file.mtime_nsec() == time
    })
}

/// HDF5's heading for an error stack is in its code, with or without symbols.
fn holds_hdf5(binary: &str) -> bool {
    let heading = b"-DIAG: Error detected in %s";
    fs::read(binary).is_ok_and(|bytes| memchr::memmem::find(&bytes, heading).is_some())
}

/// The innermost line of the call at `address`, past inlined functions of installed headers.
fn source_line(loader: &Loader, address: u64) -> Option<Site> {
    let mut frames = loader.find_frames(address).ok()?;
    let lines = std::iter::from_fn(|| frames.next().ok()?).filter_map(|frame| {
        let function = frame.function.and_then(|name| Some(name.demangle().ok()?.into_owned()));
        let location = frame.location?;
        let (file, line) = (location.file?.into(), Some(location.line?));
        Some(Site { file, line, function, ..Site::default() })
    });
    lines.find_or_last(|site| !site.file.starts_with("/usr/include/"))
}

fn resolve(loader: Option<&Loader>, binary: &str, return_address: u64) -> Site {
    let address = return_address.saturating_sub(1);
    loader.and_then(|loader| source_line(loader, address)).unwrap_or_else(|| {
        let function = match loader.and_then(|loader| loader.find_symbol_info(address)) {
            Some(symbol) => {
                let name = addr2line::demangle_auto(symbol.name().into(), None);
                format!("{name}+{:#x}", return_address.wrapping_sub(symbol.address()))
            }
            None => format!("{return_address:#x}"),
        };
        Site { file: binary.into(), function: Some(function), ..Site::default() }
    })
}

impl Symbols {
    /// Looks up the sites in `logs` that are not known yet.
    pub fn learn<'a>(&mut self, logs: impl Iterator<Item = &'a Log>) {
        let mut loaders = FxHashMap::default();
        for log in logs {
            let callers = log.select(|_, origin| matches!(origin, Origin::User | Origin::Stray));
            let numbers: rustc_hash::FxHashSet<_> =
                callers.map(|call| call.entry.int(Key::Site)).collect();
            for place in numbers.iter().filter_map(|number| log.places.get(number)) {
                if self.sites.contains_key(place) {
                    continue;
                }
                let site = match place.clone() {
                    Place::Python { file, function, line } => {
                        Site { file, line: Some(line), function: Some(function), ..Site::default() }
                    }
                    Place::Code { binary, time, address } => {
                        let loader = loaders.entry((binary.clone(), time)).or_insert_with(|| {
                            is_unchanged(&binary, time).then_some(())?;
                            if holds_hdf5(&binary) && !binary.contains("libhdf5") {
                                self.static_hdf5.insert(binary.clone());
                            }
                            Loader::new(&binary).ok()
                        });
                        resolve(loader.as_ref(), &binary, address)
                    }
                };
                self.sites.insert(place.clone(), Arc::new(site));
            }
        }
    }

    /// Where the user made `call`.
    pub fn site(&self, log: &Log, call: Logged) -> Option<&Arc<Site>> {
        self.sites.get(log.places.get(&call.entry.get(Key::Site)?)?)
    }

    /// Whether PnetCDF made `call`, as a shared library or linked into the application.
    pub fn is_by_pnetcdf(&self, log: &Log, call: Logged) -> bool {
        let caller = call.entry.get(Key::Caller).and_then(|site| log.places.get(&site));
        let function = self.site(log, call).and_then(|site| site.function.as_ref());
        matches!(caller, Some(Place::Code { binary, .. }) if binary.contains("libpnetcdf"))
            || function.is_some_and(|function| function.starts_with("ncmpio_"))
    }

    /// Whether an HDF5 that is linked into the application may have made `call`.
    pub fn is_by_static_hdf5(&self, log: &Log, call: Logged) -> bool {
        let place = log.places.get(&call.entry.int(Key::Site));
        matches!(place, Some(Place::Code { binary, .. }) if self.static_hdf5.contains(binary))
            && (self.site(log, call).and_then(|site| site.function.as_ref()))
                .is_none_or(|function| function.starts_with("H5") || function.starts_with("0x"))
    }
}

/// Such as "app.c:31" or "app (main+0x4f)".
pub fn short_place(site: &Site) -> String {
    let file = site.file.rsplit('/').next().unwrap_or_default();
    match (site.line, &site.function) {
        (Some(line), _) => format!("{file}:{line}"),
        (None, Some(function)) => format!("{file} ({function})"),
        (None, None) => "an unknown place".into(),
    }
}
