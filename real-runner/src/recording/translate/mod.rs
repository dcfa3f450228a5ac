//! From a recording to a [`Program`].
//!
//! A log holds only the branch that its rank took, so each answer that the rank may have acted on
//! is held fixed: a wildcard's match, the request that a test found, a probe that failed.

mod collectives;
mod draft;
mod external;
mod failure;
mod files;
mod filetype;
mod hdf5;
mod messages;
mod mpi;
mod mpiio;
mod objects;
mod posix;
mod requests;
mod selection;
mod wildcards;
mod windows;

use std::sync::Arc;

use itertools::Itertools;
use rankcheck_model::call::Call;
use rankcheck_model::program::{End, Text};
use rankcheck_model::{Program, RankId, RankSet};

use self::draft::{Draft, Shared};
use super::format::{Api, Key, Origin};
use super::log::{Log, Logged};
use super::traffic::is_collective;
use super::{Ending, Recording};

/// Why a rank's calls cannot be followed past one of them. It completes a sentence about the call.
struct Stop(&'static str);

const NOT_MODELLED: Stop = Stop("is not modelled");

const ABORTED: &str = "the job was ended by MPI_Abort";

type Outcome<T = ()> = Result<T, Stop>;

/// A recording as a program.
pub struct Translation {
    /// What each rank called.
    pub program: Program,
    /// For each rank and each of its steps: the call's index in the log.
    pub(super) sources: Vec<Vec<u32>>,
    /// For each rank: the first call that failed and was not meant to, by its index in the log.
    pub(super) failures: Vec<(RankId, u32)>,
}

/// One rank's handles, as far as its log has been read.
struct Translator<'a, 'b> {
    draft: Draft<'a, 'b>,
    /// For each function of the log: its row of the call table, with default arguments.
    rows: Vec<Option<Call>>,
    mpi: mpi::State<'a>,
    descriptors: posix::Descriptors,
    hdf5: hdf5::Identifiers,
}

/// Whether HDF5 communicated beneath `call`.
fn communicates(call: Logged) -> bool {
    call.beneath().any(|inner| inner.origin == Origin::Hdf5 && is_collective(inner))
}

impl<'a, 'b> Translator<'a, 'b> {
    fn new(draft: Draft<'a, 'b>) -> Self {
        let row = |family: &str| Call::from_name(family, serde_json::json!({})).ok();
        let rows = draft.log.functions.iter().map(|function| row(&function.family)).collect();
        let mpi = mpi::State::new(draft.rank, draft.shared.world.clone());
        Self { draft, rows, mpi, descriptors: Default::default(), hdf5: Default::default() }
    }

    fn call(&mut self, call: Logged<'a>) -> Outcome {
        let row = self.rows[call.function].clone();
        match (call.origin, call.api()) {
            (Origin::Stray, _) => self.stray(call),
            _ if call.family() == "unmodelled" && !self.hdf5.is_ignored(call) => Err(NOT_MODELLED),
            (_, Api::Hdf5) => self.hdf5(call, row),
            (_, Api::Mpi) => self.mpi(call, row),
            (_, Api::Posix) => self.posix(call, row),
        }
    }

    /// An MPI call that HDF5 makes beneath a call that is not recorded, or when the process exits.
    fn stray(&mut self, call: Logged<'a>) -> Outcome {
        if self.mpi.finalized {
            self.draft.failure.get_or_insert(call.index);
        } else if is_collective(call)
            && !self.draft.log.is_at_exit(call)
            && call.family() != "MPI_Comm_dup"
        {
            return Err(Stop("is made by HDF5 beneath a call that is not modelled"));
        }
        Ok(())
    }

    /// The application's calls in the order in which they take effect.
    fn run(&mut self) -> Result<(), (Logged<'a>, Stop)> {
        let log: &'a Log = self.draft.log;
        // A call that runs the application's callbacks first, and the last call of MPI or HDF5.
        let (mut waiting, mut last) = (Vec::<Logged>::new(), None::<Logged>);
        for call in log.select(|_, origin| matches!(origin, Origin::User | Origin::Stray)) {
            if let Some(failed) = self.draft.failure {
                return Err((log.call(failed), Stop("failed, so what follows it was not checked")));
            }
            while let Some(outer) =
                waiting.pop_if(|outer| !outer.span().contains(&call.span().start))
            {
                self.call(outer).map_err(|stop| (outer, stop))?;
            }
            if call.api() != Api::Posix
                && let Some(last) = last.replace(call)
                && last.span().contains(&call.span().start)
                && last.entry.int(Key::Thread) != call.entry.int(Key::Thread)
            {
                return Err((
                    call,
                    Stop("overlaps a call of another thread, which is not modelled"),
                ));
            }
            match call.family() {
                "MPI_Finalize" | "MPI_Comm_free" => waiting.push(call),
                _ => self.call(call).map_err(|stop| (call, stop))?,
            }
        }
        let in_callback = log.unfinished().filter(|call| call.origin == Origin::User).count() > 1;
        let reached =
            waiting.into_iter().rev().filter(|outer| outer.exit.is_some() || !in_callback);
        reached.into_iter().try_for_each(|outer| self.call(outer).map_err(|stop| (outer, stop)))
    }

    fn end(&mut self) -> End {
        let (log, ending) = (self.draft.log, self.draft.recording.ending());
        let reason = match self.run() {
            Err((call, Stop(why))) => {
                format!("{} at {} {why}", call.name(), self.draft.place(call))
            }
            Ok(()) if log.damaged => "the log is damaged, or was copied while the job ran".into(),
            Ok(()) if log.exited() && self.mpi.finalized => return End::Finish,
            // It makes no more calls, as if it had finalized.
            Ok(()) if self.draft.recording.left_early(log) => return End::Finish,
            Ok(()) if self.draft.recording.was_aborted() => ABORTED.into(),
            Ok(()) => match ending {
                Ending::Stalled => "the job was ended while its ranks waited for each other",
                Ending::TimedOut => "the job was ended at the time limit; record it to its end",
                Ending::Interrupted => "the job was interrupted; record it to its end",
                Ending::Unknown | Ending::Exited(_) => {
                    "the log stops early: the process crashed, was killed, or filled the disk"
                }
            }
            .into(),
        };
        End::Unknown(reason.into())
    }
}

impl Recording {
    /// What each rank called, with what the recording leaves out.
    pub fn translate(&self) -> Translation {
        let mut shared = Shared::new(self);
        let reason = self.absence();
        let absent = Arc::new(Text { steps: Vec::new(), end: End::Unknown(reason.into()) });
        let mut ranks = vec![absent; self.size.max(1) as usize];
        let (mut sources, mut failures) = (vec![Vec::new(); ranks.len()], Vec::new());
        for (rank, log) in self.logs() {
            let mut translator = Translator::new(Draft::new(self, &mut shared, rank, log));
            let end = translator.end();
            translator.withdraw_unused_sizes();
            translator.mpi.wildcards.hold(&mut translator.draft);
            failures.extend(translator.draft.failure.map(|index| (rank, index)));
            (ranks[rank.index()], sources[rank.index()]) = translator.draft.finish(end);
        }
        let gaps = self.gaps().into_iter().chain(shared.gaps).collect();
        let notes = self.notes().into_iter().chain(shared.notes).collect();
        let program = Program { ranks, files: shared.files.existing(), gaps, notes };
        Translation { program, sources, failures }
    }

    fn was_aborted(&self) -> bool {
        self.logs.values().any(Log::aborted)
    }

    /// Why ranks have no log.
    fn absence(&self) -> String {
        let missing = (0..self.size).map(RankId).filter(|rank| !self.logs.contains_key(rank));
        match RankSet::from_iter(missing) {
            _ if self.size == 0 => "no process of the job got through MPI_Init; start a program \
                that is linked with a shared MPI library, as in `-- mpiexec -n 4 ./app`"
                .into(),
            missing if self.was_aborted() => format!("{missing} left no log; {ABORTED}"),
            missing => format!(
                "{missing} left no log; record in a folder that every node shares, and have the \
                 launcher pass LD_PRELOAD to every rank"
            ),
        }
    }

    fn gaps(&self) -> Vec<String> {
        let all = || self.logs.values().chain(&self.others);
        let mut gaps = all()
            .filter_map(|log| log.fact("unsupported"))
            .unique()
            .map(String::from)
            .collect_vec();
        if self.others.iter().any(|log| log.fact("rank").is_some()) {
            gaps.push("the command ran several MPI jobs, and only the first was checked; record each by itself".into());
        }
        gaps.extend(self.manifest.symbols.static_hdf5.iter().map(|binary| {
            format!(
                "HDF5 is linked statically into {binary}, so only its MPI calls were checked; \
                 link the shared library, as with `h5pcc -shlib`"
            )
        }));
        if self.facts("second hdf5").next().is_some() {
            gaps.push("the job loads two HDF5 libraries, and only one was recorded; build all its parts with the same".into());
        }
        if let Some(connector) =
            self.facts("HDF5_VOL_CONNECTOR").find(|name| !["", "native"].contains(name))
        {
            gaps.push(format!(
                "the VOL connector `{connector}` is not modelled; unset HDF5_VOL_CONNECTOR"
            ));
        }
        gaps
    }

    fn notes(&self) -> Vec<String> {
        let mut notes =
            vec!["this covers the calls of the recorded run, not those of other inputs".into()];
        if let Ending::Exited(status @ 1..) = self.ending() {
            notes.push(format!("the job exited with status {status}"));
        }
        for setting in ["ROMIO_HINTS", "H5_COLL_API_SANITY_CHECK", "HDF5_DO_MPI_FILE_SYNC"] {
            if self.facts(setting).any(|value| !["", "0"].contains(&value)) {
                notes.push(format!("the job had {setting} set; it was checked as if without"));
            }
        }
        notes
    }
}
