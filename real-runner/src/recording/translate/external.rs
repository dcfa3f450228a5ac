//! External links. To follow one, HDF5 opens its file as the first was opened (`H5Lexternal.c`).

use rankcheck_model::call::{Call, CloseDegree, Name, args};
use rustc_hash::FxHashMap;

use super::hdf5::Identifier;
use super::objects::joined;
use super::{Outcome, Stop, Translator};
use crate::recording::format::Key;
use crate::recording::log::Logged;

/// For each file: the path of each link that the job made in it, and of its object in the other file.
pub(super) type ExternalLinks = FxHashMap<Name, Vec<(Name, Name)>>;

const UNKNOWN: Stop = Stop("follows an external link to an object that is not known");

/// Where a path ends.
pub(super) enum Reach {
    Here,
    /// In a file that has been opened for the call, at this path.
    There(Identifier, Name),
    /// In a file that only this process has open.
    Unchecked,
}

impl Translator<'_, '_> {
    pub(super) fn add_external_link(&mut self, call: Logged, at: &Identifier) {
        if let Some(file) = self.draft.opening(at.file.0).map(|(_, access)| access.path.clone()) {
            let link = joined(&at.path, &call.entry.text(Key::To));
            let object = joined(&"/".into(), &call.entry.text(Key::Name));
            self.draft.shared.external_links.entry(file).or_default().push((link, object));
        }
    }

    pub(super) fn delete_external_link(&mut self, at: &Identifier, path: &Name) {
        if let Some(file) = self.draft.opening(at.file.0).map(|(_, access)| access.path.clone())
            && let Some(links) = self.draft.shared.external_links.get_mut(&file)
        {
            links.retain(|(link, _)| link != path);
        }
    }

    /// Follows `path` from `at`, as `call` did.
    pub(super) fn reach(&mut self, call: Logged, at: &Identifier, path: &Name) -> Outcome<Reach> {
        let Some((id, access)) = self.draft.opening(at.file.0) else { return Ok(Reach::Here) };
        let links = self.draft.shared.external_links.get(&access.path).into_iter().flatten();
        let inside = links.rev().find_map(|(link, object)| match path.strip_prefix(&**link)? {
            "" => call.family().ends_with("open").then(|| object.clone()),
            rest => Some(joined(object, rest.strip_prefix('/')?)),
        });
        let wanted = if access.serial { "open" } else { "MPI_File_open" };
        let opens = call.beneath().filter(|inner| inner.family() == wanted && !inner.failed());
        let file: Name = match (opens.last(), &inside) {
            (None, None) => return Ok(Reach::Here),
            (Some(_), None) if access.serial => return Ok(Reach::Here),
            (Some(open), _) if !call.failed() => open.entry.text(Key::Path).into(),
            _ if access.serial => return Ok(Reach::Unchecked),
            _ => {
                // Whatever became of it, it began by duplicating the communicator.
                self.draft.push(call, Call::H5Fget_access_plist(args::Id { id }))?;
                return Err(UNKNOWN);
            }
        };
        let write = access.write || self.draft.source(at.file.0).family() == "H5Fcreate";
        let mut access = args::FileAccess {
            path: file,
            write,
            exclusive: false,
            close_degree: CloseDegree::Weak,
            ..access.clone()
        };
        let new = self.draft.shared.files.is_new_or_else_existing(&access.path);
        // In a file from before the job, any name will do.
        let inside = inside.or((!new).then(|| path.clone())).ok_or(UNKNOWN)?;

        if !access.serial {
            access.comm = self.draft.push(call, Call::H5Fget_access_plist(args::Id { id }))?;
        }
        let (list, step) = ((!access.serial).then_some(access.comm), self.draft.position());
        let mut there = at.clone();
        there.handle = self.draft.push(call, Call::H5Fopen(access))?;
        (there.file, there.path, there.within) = ((step, new), "/".into(), None);
        if let Some(id) = list {
            self.draft.push(call, Call::H5Pclose(args::Id { id }))?;
        }
        Ok(Reach::There(there, inside))
    }
}
