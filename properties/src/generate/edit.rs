//! The illegal edits: each changes one rank's call in one statement of a legal program.

use std::mem::discriminant;
use std::sync::Arc;

use itertools::{Itertools, iproduct};
use rankcheck_model::call::{Amode, Call, Handle, Name, Operator, Pattern, Timing};

use rankcheck_model::program::{End, OnError, Text};
use rankcheck_model::{Program, RankId};

use super::dice::Dice;
use super::script::Script;

/// A way to break a rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::VariantArray)]
pub enum Edit {
    /// The rank leaves out a collective call.
    #[strum(to_string = "a collective call left out")]
    Skip,
    /// It gives a collective call an argument that must agree and does not.
    #[strum(to_string = "an argument that differs")]
    Argument,
    /// It takes part in a collective HDF5 transfer in independent mode.
    #[strum(to_string = "an independent transfer among collective ones")]
    Independent,
    /// It writes where another rank writes.
    #[strum(to_string = "a write over another rank's")]
    Overlap,
    /// It gives MPI-IO an argument that libraries check. All ranks expect the call to fail, and
    /// then close what they have open.
    #[strum(to_string = "an argument that the library must refuse")]
    Refused,
}

/// A legal program with one illegal edit.
#[derive(Clone, Debug)]
pub struct Edited {
    /// The program, edited.
    pub program: Program,
    /// What was done.
    pub edit: Edit,
    /// To which rank.
    pub rank: RankId,
    /// The line of the statement.
    pub line: u32,
}

/// `None` if no edit fits any statement.
pub(super) fn apply(mut script: Script, edits: &[Edit], dice: &Dice) -> Option<Edited> {
    let placed = |&edit: &Edit| {
        let places = iproduct!(0..script.statements.len(), 0..script.ranks);
        let found = places.filter_map(|(at, member)| {
            Some((edit, at, member, replacement(&script, edit, at, member, dice)?))
        });
        dice.any(found)
    };
    let (edit, at, member, call) = dice.any(edits.iter().filter_map(placed))?;
    let steps = &mut script.statements[at].steps;
    let rank = RankId(steps[member].0 as u32);
    match call {
        Some(call) => steps[member].1.call = Arc::new(call),
        None => drop(steps.remove(member)),
    }
    if edit == Edit::Refused {
        steps.iter_mut().for_each(|(_, step)| step.on_error = OnError::Expected);
        script.statements.truncate(at + 1);
    }
    let mut program = script.program();
    if edit == Edit::Refused {
        let cut = |text: &Arc<Text>| Text { end: End::Unknown("cut".into()), ..Text::clone(text) };
        program = Program::new(program.ranks.iter().map(|text| cut(text).completed()));
    }
    Some(Edited { program, edit, rank, line: at as u32 + 1 })
}

/// What `edit` puts in place of a member's call in statement `at`, if it applies there.
fn replacement(
    script: &Script,
    edit: Edit,
    at: usize,
    member: usize,
    dice: &Dice,
) -> Option<Option<Call>> {
    let statement = &script.statements[at];
    let (_, step) = statement.steps.get(member).filter(|_| statement.steps.len() > 1)?;
    let (mut call, spared) = (Call::clone(&step.call), script.options.spares_ompio());
    match edit {
        Edit::Overlap if statement.addressed_alike => {
            let other = &statement.steps[(member + 1) % statement.steps.len()].1.call;
            let has_data = match &**other {
                Call::Access(_, a) | Call::PosixAccess(_, a) => a.bytes > 0,
                Call::Transfer(_, a) => !a.none && !a.count.contains(&0),
                _ => false,
            };
            return has_data.then(|| Some(Call::clone(other)));
        }
        _ if !statement.collective => return None,
        Edit::Overlap => return None,
        Edit::Skip => {
            let alone = step.out == Handle::default() && is_whole(&call);
            return (alone && !follows(script, at, &call)).then_some(None);
        }
        Edit::Independent => match &mut call {
            Call::Transfer(_, a) if !follows(script, at, &step.call) => a.collective = false,
            _ => return None,
        },
        Edit::Argument => differ(&mut call, statement.steps.len())?,
        Edit::Refused => match &mut call {
            Call::MPI_File_set_size(a) | Call::MPI_File_preallocate(a) if !spared => a.size += 1,
            Call::MPI_File_open(a) if !spared && dice.one_in(2) => a.invalid_info = true,
            Call::MPI_File_open(a) if a.mode.contains(&Amode::Create) => {
                a.mode.retain(|flag| ![Amode::Create, Amode::Excl].contains(flag));
            }
            _ => return None,
        },
    }
    Some(Some(call))
}

/// Calls that may meet each other are of one sort.
fn sort(call: &Call) -> impl PartialEq + use<> {
    match call {
        Call::Collective(form, _) => (discriminant(call), Some(*form)),
        Call::Transfers(direction, _) => {
            (discriminant(&Call::Transfer(*direction, Default::default())), None)
        }
        _ => (discriminant(call), None),
    }
}

/// Whether a call of the sort of `call` comes after statement `at`. It would take the place of one
/// that is left out, and the ranks would part only there.
fn follows(script: &Script, at: usize, call: &Call) -> bool {
    let later = script.statements[at + 1..].iter().flat_map(|statement| &statement.steps);
    later.map(|(_, later)| sort(&later.call)).contains(&sort(call))
}

/// Whether the rank's later calls make sense without `call`.
fn is_whole(call: &Call) -> bool {
    match call {
        Call::Access(form, _) => form.timing == Timing::Blocking,
        Call::SplitEnd(..) | Call::H5Fclose(_) | Call::MPI_File_close(_) => false,
        Call::MPI_File_set_view(_)
        | Call::H5Dset_extent(_)
        | Call::H5Lmove(_)
        | Call::H5Arename(_) => false,
        _ => true,
    }
}

/// Changes an argument that must agree, if `call` has one.
fn differ(call: &mut Call, members: usize) -> Option<()> {
    use Pattern::*;
    let rename = |name: &mut Name| *name = format!("{name}x").into();
    match call {
        Call::Collective((Bcast | Gather | Scatter | Reduce, _), a) => {
            a.root = (a.root + 1) % members as u32
        }
        Call::Collective((Allreduce | Scan | Exscan, _), a) => a.op = Operator::Prod,
        Call::Collective((Allgather | Alltoall | Reduce_scatter_block, _), a) => a.count += 1,
        Call::MPI_File_set_size(a) | Call::MPI_File_preallocate(a) => a.size += 1,
        Call::MPI_File_set_atomicity(a) | Call::H5Fset_mpi_atomicity(a) => a.flag = !a.flag,
        Call::MPI_File_seek_shared(a) => a.offset += 1,
        Call::H5Gcreate(a) | Call::H5Tcommit(a) => rename(&mut a.name),
        Call::H5Acreate(a) => rename(&mut a.name),
        Call::H5Lcreate_hard(a) | Call::H5Lcreate_soft(a) | Call::H5Lmove(a) | Call::H5Ocopy(a) => {
            rename(&mut a.to)
        }
        Call::H5Dcreate(a) => a.dims[0] += 1,
        Call::H5Dset_extent(a) => a.dims[0] += 16,
        Call::H5Awrite(a) => a.value += 1,
        _ => return None,
    }
    Some(())
}
