//! HDF5's files, groups, links and identifiers, with the property lists that their options need.

use anyhow::Result;
use rankcheck_model::call::{
    Call, CloseDegree, Datatype, Handle, HandleKind, Hints, Strategy, args,
};
use rankcheck_model::program::Step;
use rustc_hash::FxHashMap;

use super::Cursor;
use super::ops::{address, text};
use crate::objects::Object;
use crate::script::{Answer, Arg, Variable};

/// A property's setter, with its arguments after the list.
pub type Setting = (&'static str, Vec<Arg>);

#[derive(Default)]
pub struct State {
    /// For each dataset and attribute: its type, and how many elements it can have, if that is known.
    pub elements: FxHashMap<Handle, (Datatype, Option<u64>)>,
    /// The types of the datasets that this rank has made. The survey sees none after a branch.
    types: FxHashMap<Object, Datatype>,
    /// The options last set on each of the program's own access lists.
    lists: FxHashMap<Handle, args::FileAccess>,
    /// What to close when the present call is over.
    pub temporaries: Vec<(&'static str, Variable)>,
}

/// The settings that turn an access list with the options `old` into one with `new`.
fn access_settings(old: &args::FileAccess, new: &args::FileAccess) -> Vec<Setting> {
    let cache = |a: &args::FileAccess| (a.dirty_threshold, a.cache_size, a.strategy);
    let size =
        if new.cache_size == args::FileAccess::default().cache_size { 0 } else { new.cache_size };
    let strategy = match new.strategy {
        Strategy::Distributed => "H5AC_METADATA_WRITE_STRATEGY__DISTRIBUTED",
        Strategy::Process0 => "H5AC_METADATA_WRITE_STRATEGY__PROCESS_0_ONLY",
    };
    let degree = match new.close_degree {
        CloseDegree::Default => "H5F_CLOSE_DEFAULT",
        CloseDegree::Weak => "H5F_CLOSE_WEAK",
        CloseDegree::Semi => "H5F_CLOSE_SEMI",
        CloseDegree::Strong => "H5F_CLOSE_STRONG",
    };
    chosen([
        (
            old.coll_metadata_write != new.coll_metadata_write,
            "H5Pset_coll_metadata_write",
            args![new.coll_metadata_write],
        ),
        (
            old.coll_metadata_read != new.coll_metadata_read,
            "H5Pset_all_coll_metadata_ops",
            args![new.coll_metadata_read],
        ),
        (cache(old) != cache(new), "set_cache", args![new.dirty_threshold, size, strategy]),
        (old.close_degree != new.close_degree, "H5Pset_fclose_degree", args![degree]),
        (new.serial && !new.locking, "no_locking", Vec::new()),
        // An alignment of 1 changes nothing, whatever its threshold.
        (old.digest != new.digest, "H5Pset_alignment", args![new.digest % 251 + 1, 1]),
    ])
}

/// The settings whose switch is on.
pub fn chosen(all: impl IntoIterator<Item = (bool, &'static str, Vec<Arg>)>) -> Vec<Setting> {
    all.into_iter().filter(|(on, ..)| *on).map(|(_, setter, values)| (setter, values)).collect()
}

impl Cursor {
    pub(super) fn id(&self, handle: Handle) -> Arg {
        self.variables.value(handle, HandleKind::Object)
    }

    /// An identifier that `function` makes, and that `close` closes after the step's own call.
    pub(super) fn temporary(
        &mut self,
        name: &str,
        function: &str,
        arguments: Vec<Arg>,
        close: &'static str,
    ) -> Arg {
        let slot =
            self.hdf5.temporaries.iter().filter(|(_, other)| other.name == name).count() as u32;
        let variable = Variable { slot, ..Variable::new("hid_t", name) };
        self.op(function, arguments).giving(&variable);
        self.hdf5.temporaries.push((close, variable.clone()));
        Arg::Value(variable)
    }

    fn set(&mut self, list: &Arg, settings: Vec<Setting>) {
        for (setter, values) in settings {
            self.op(setter, [args![list], values].concat());
        }
    }

    /// A property list of `class` with `settings`, or the default list if there are none.
    pub(super) fn list(&mut self, name: &str, class: &'static str, settings: Vec<Setting>) -> Arg {
        if settings.is_empty() {
            return "H5P_DEFAULT".into();
        }
        let list = self.temporary(name, "H5Pcreate", args![class], "H5Pclose");
        self.set(&list, settings);
        list
    }

    pub(super) fn link_creation(&mut self, intermediate: bool) -> Arg {
        self.list(
            "lcpl",
            "H5P_LINK_CREATE",
            chosen([(intermediate, "H5Pset_create_intermediate_group", args![1])]),
        )
    }

    fn access_list(&mut self, class: &'static str, a: &args::Named) -> Arg {
        self.list(
            "apl",
            class,
            chosen([(a.coll_metadata_read, "H5Pset_all_coll_metadata_ops", args![1])]),
        )
    }

    /// `digest` where the ranks differ in it, and else 0.
    fn differing(&self, digest: u64) -> u64 {
        if self.shared.steering.differing.as_ref() == Some(&self.block.call) { digest } else { 0 }
    }

    /// A creation property that stands for `digest`, and that changes nothing else.
    pub(super) fn digest_setting(&self, digest: u64) -> (bool, &'static str, Vec<Arg>) {
        (self.differing(digest) != 0, "H5Pset_attr_phase_change", args![digest % 251 + 9, 6])
    }

    fn set_driver(&mut self, list: &Arg, comm: Handle, hints: &Hints) {
        let comm = self.comm(comm);
        self.with_info(hints, true, |this, info| {
            _ = this.own("H5Pset_fapl_mpio", args![list, comm, info])
        });
    }

    /// The access list for `H5Fcreate` or `H5Fopen`.
    fn file_access(&mut self, a: &args::FileAccess) -> Arg {
        let mut a = args::FileAccess { digest: self.differing(a.digest), ..a.clone() };
        let early = self.shared.steering.early_sync_points
            && !a.serial
            && a.dirty_threshold > args::FileAccess::LEAST_THRESHOLD;
        if early {
            a.dirty_threshold = args::FileAccess::LEAST_THRESHOLD;
        }
        let own_list = !a.serial && self.variables.kind(a.comm) == Some(HandleKind::AccessList);
        let old = own_list.then(|| self.hdf5.lists.insert(a.comm, a.clone())).flatten();
        let settings = access_settings(&old.unwrap_or_default(), &a);
        if a.serial {
            return self.list("fapl", "H5P_FILE_ACCESS", settings);
        }
        let mut list = self.id(a.comm);
        if !own_list {
            list = self.temporary("fapl", "H5Pcreate", args!["H5P_FILE_ACCESS"], "H5Pclose");
            self.set_driver(&list, a.comm, &a.hints);
        }
        self.set(&list, settings);
        if let Some(op) = self.block.ops.iter_mut().find(|op| early && op.function == "set_cache") {
            op.because("Steering: sync points come early, as they do in a longer run.");
        }
        list
    }

    /// Makes an access list. Programs state its hints where it is used, in the `rest` of the text.
    fn new_access_list(&mut self, rest: &[Step], comm: Handle) {
        let hints = rest.iter().take(64).find_map(|later| match &*later.call {
            Call::H5Fcreate(a) | Call::H5Fopen(a) if a.comm == rest[0].out => Some(a.hints.clone()),
            _ => None,
        });
        let list = self.variables.make(&rest[0]);
        self.op("H5Pcreate", args!["H5P_FILE_ACCESS"]).giving(&list);
        self.set_driver(&Arg::Value(list), comm, &hints.unwrap_or_default());
    }

    fn function(
        &mut self,
        step: &Step,
        object: Option<Object>,
    ) -> Result<(&'static str, Vec<Arg>)> {
        use Call::*;
        const DEFAULT: &str = "H5P_DEFAULT";
        let name = step.call.name();
        let named = |this: &Self, a: &args::Named| args![this.id(a.loc), text(&a.name)];
        let opening = |this: &mut Self, a: &args::Named, class| {
            [named(this, a), args![this.access_list(class, a)]].concat()
        };
        Ok(match &*step.call {
            H5Fcreate(a) | H5Fopen(a) => {
                let path =
                    if a.serial { self.plain_path(&a.path) } else { self.library_path(&a.path) };
                let list = self.file_access(a);
                match *step.call {
                    H5Fopen(_) => (
                        name,
                        args![path, if a.write { "H5F_ACC_RDWR" } else { "H5F_ACC_RDONLY" }, list],
                    ),
                    _ => (
                        name,
                        args![
                            path,
                            if a.exclusive { "H5F_ACC_EXCL" } else { "H5F_ACC_TRUNC" },
                            DEFAULT,
                            list
                        ],
                    ),
                }
            }
            H5Pget_fapl_mpio(a) => {
                (name, args![self.id(a.id), address(&self.variables.make(step)), "NULL"])
            }
            H5Pcopy(a) => {
                let options = self.hdf5.lists.get(&a.id).cloned();
                self.hdf5.lists.extend(options.map(|options| (step.out, options)));
                (name, args![self.id(a.id)])
            }
            H5Pclose(a)
            | H5Freopen(a)
            | H5Fget_access_plist(a)
            | H5Fclose(a)
            | H5Iget_file_id(a)
            | H5Iinc_ref(a)
            | H5Idec_ref(a)
            | H5Gclose(a)
            | H5Dclose(a)
            | H5Aclose(a)
            | H5Oclose(a)
            | H5Tclose(a) => (name, args![self.id(a.id)]),
            H5Fset_mpi_atomicity(a) => (name, args![self.id(a.file), a.flag]),
            H5Fflush(a) => (name, args![self.id(a.id), "H5F_SCOPE_LOCAL"]),
            H5Gcreate(a) => {
                let creation = chosen([self.digest_setting(a.digest)]);
                let lists = args![
                    self.link_creation(a.intermediate),
                    self.list("gcpl", "H5P_GROUP_CREATE", creation),
                    self.access_list("H5P_GROUP_ACCESS", a)
                ];
                ("H5Gcreate2", [named(self, a), lists].concat())
            }
            H5Tcommit(a) => {
                let made = self.variables.make(step);
                self.op("H5Tcopy", args!["H5T_NATIVE_INT"]).giving(&made);
                let rest = args![&made, self.link_creation(a.intermediate), DEFAULT, DEFAULT];
                ("H5Tcommit2", [named(self, a), rest].concat())
            }
            H5Dopen(a) | H5Oopen(a) => {
                let shape = a.shape.as_deref().or_else(|| self.shared.shapes.get(object.as_ref()?));
                let own = object.as_ref().and_then(|object| self.hdf5.types.get(object)).copied();
                let datatype = own.or(shape.map(|shape| shape.datatype)).unwrap_or_default();
                self.hdf5.elements.insert(step.out, (datatype, None));
                match *step.call {
                    H5Dopen(_) => ("H5Dopen2", opening(self, a, "H5P_DATASET_ACCESS")),
                    _ => (name, opening(self, a, "H5P_LINK_ACCESS")),
                }
            }
            H5Gopen(a) => ("H5Gopen2", opening(self, a, "H5P_GROUP_ACCESS")),
            H5Topen(a) => ("H5Topen2", opening(self, a, "H5P_DATATYPE_ACCESS")),
            H5Ldelete(a) | H5Lexists(a) => (name, opening(self, a, "H5P_LINK_ACCESS")),
            H5Oget_info(a) => (
                "object_info",
                args![self.id(a.loc), here(&a.name), self.access_list("H5P_LINK_ACCESS", a)],
            ),
            H5Oset_comment(a) => {
                let comment = text(&format!("comment {}", self.differing(a.digest) % 1000));
                ("H5Oset_comment_by_name", args![self.id(a.loc), here(&a.name), comment, DEFAULT])
            }
            H5Lcreate_hard(a) | H5Lmove(a) | H5Ocopy(a) | H5Lcreate_soft(a) => {
                let (from, to) =
                    (args![self.id(a.loc), here(&a.name)], args![self.id(a.to_loc), text(&a.to)]);
                let mut lists = args![self.link_creation(a.intermediate), DEFAULT];
                if let H5Ocopy(_) = *step.call {
                    lists.reverse();
                }
                let skipped = usize::from(matches!(*step.call, H5Lcreate_soft(_)));
                (name, [&from[skipped..], &to, &lists].concat())
            }
            H5close(_) => (name, Vec::new()),
            _ => self.data_call(step)?,
        })
    }

    pub(super) fn hdf5(&mut self, rest: &[Step], object: Option<Object>) -> Result<()> {
        let step = &rest[0];
        if let Call::H5Pset_fapl_mpio(a) = &*step.call {
            self.new_access_list(rest, a.comm);
            return Ok(());
        }
        if let (Call::H5Dcreate(a), Some(object)) = (&*step.call, &object) {
            self.hdf5.types.insert(object.clone(), a.datatype);
        }
        let (function, arguments) = self.function(step, object)?;
        let by_address = matches!(*step.call, Call::H5Pget_fapl_mpio(_) | Call::H5Tcommit(_));
        let made =
            step.call.spec().makes().filter(|_| !by_address).map(|_| self.variables.make(step));
        self.own(function, arguments).result = made;
        self.block.answer = step.call.returns().map(|_| Answer::Result);
        while let Some((close, variable)) = self.hdf5.temporaries.pop() {
            self.op(close, args![&variable]);
        }
        Ok(())
    }
}

/// A path from a location; the empty one is the location itself.
pub fn here(name: &str) -> Arg {
    text(if name.is_empty() { "." } else { name })
}
