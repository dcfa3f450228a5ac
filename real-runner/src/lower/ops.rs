//! Short ways to write arguments and to add C calls to the present block.

use super::Cursor;
use crate::script::{Arg, Failure, Op, Variable};

macro_rules! integers {
    ($($type:ty)*) => { $(
        impl From<$type> for Arg {
            fn from(value: $type) -> Self {
                Self::Int(value as i64)
            }
        }
    )* };
}
integers!(bool i32 u32 i64 u64 usize);

impl From<&'static str> for Arg {
    fn from(name: &'static str) -> Self {
        Self::Constant(name.into())
    }
}

impl From<&Variable> for Arg {
    fn from(variable: &Variable) -> Self {
        Self::Value(variable.clone())
    }
}

impl From<&Arg> for Arg {
    fn from(arg: &Arg) -> Self {
        arg.clone()
    }
}

pub fn address(variable: &Variable) -> Arg {
    Arg::Address(variable.clone())
}

pub fn text(text: &str) -> Arg {
    Arg::Text(text.into())
}

pub fn array(ctype: &str, items: impl IntoIterator<Item = impl Into<Arg>>) -> Arg {
    Arg::Array { ctype: ctype.into(), items: items.into_iter().map(Into::into).collect() }
}

/// The macros whose switch is on, joined by `|`.
pub fn flags<'a>(switches: impl IntoIterator<Item = (bool, &'a str)>) -> Arg {
    let names: Vec<_> = switches.into_iter().filter(|(on, _)| *on).map(|(_, name)| name).collect();
    if names.is_empty() { Arg::Int(0) } else { Arg::Constant(names.join(" | ")) }
}

/// How `function` says that it failed.
fn failure(function: &str) -> Failure {
    match function {
        "attach_buffer" | "own_operator" | "wait_any" => Failure::Mpi,
        "set_cache" | "no_locking" | "object_info" => Failure::Hdf5,
        "file_exists"
        | "file_size"
        | "hold_lock"
        | "await_turn"
        | "pass_turn"
        | "plan_call"
        | "end_plan"
        | "answer_locks"
        | "H5Aget_storage_size"
        | "MPI_Finalize"
        | "MPI_Abort" => Failure::Never,
        _ if function.starts_with("MPI_") => Failure::Mpi,
        _ if function.starts_with("H5") => Failure::Hdf5,
        _ => Failure::Posix,
    }
}

impl Op {
    /// Keeps the result in `variable`.
    pub(super) fn giving(&mut self, variable: &Variable) -> &mut Self {
        self.result = Some(variable.clone());
        self
    }

    /// Says why the call steers.
    pub(super) fn because(&mut self, why: impl Into<String>) {
        self.comment = Some(why.into());
    }
}

impl Cursor {
    /// Adds a call that prepares, steers or tidies up.
    pub(super) fn op(&mut self, function: &str, args: Vec<Arg>) -> &mut Op {
        let (failure, function) = (failure(function), function.into());
        self.block.ops.push_mut(Op { function, args, result: None, failure, comment: None })
    }

    /// Adds the step's own call.
    pub(super) fn own(&mut self, function: &str, args: Vec<Arg>) -> &mut Op {
        self.block.principal = self.block.ops.len();
        self.op(function, args)
    }
}
