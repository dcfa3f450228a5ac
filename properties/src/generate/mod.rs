//! [`mod@proptest`] generators of programs, with their hints, layouts and rank counts.
//!
//! A generator draws a short list of seeds, and each seed becomes one move that is legal after
//! those before it. So when proptest shrinks a failure by dropping seeds and ranks, a legal
//! program stays legal.
//!
//! ```
//! use rankcheck_properties::generate::{self, Options};
//!
//! let options = Options { ranks: 3..=3, ..Options::default() };
//! let program = generate::sample(&generate::legal(&options), 42, 0);
//! assert_eq!(program.size(), 3);
//! ```

mod dice;
mod edit;
mod hdf5;
mod layout;
mod mpi;
mod mpiio;
mod posix;
mod racy;
mod script;

use std::ops::RangeInclusive;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use rankcheck_model::call::{Call, Handle, Hints, Layer, args};
use rankcheck_model::profile::MpiIo;
use rankcheck_model::program::OnError;
use rankcheck_model::{Profile, Program};
use strum::VariantArray;

use dice::Dice;
use script::{Group, Script};

pub use edit::{Edit, Edited};
pub use layout::Layout;
pub use script::FILE;

/// What the programs may contain. The default suits a real stack: small files in the working
/// folder, under relative names, and no call that ends MPI or HDF5.
#[derive(Clone, Debug)]
pub struct Options {
    /// The rank counts.
    pub ranks: RangeInclusive<u32>,
    /// The layers that an episode is about; one named twice is twice as likely.
    pub layers: Vec<Layer>,
    /// The most episodes of a program. An episode is the life of one file, or a run of messages.
    pub episodes: usize,
    /// The most moves of an episode. A move is a few calls.
    pub moves: usize,
    /// The libraries, which decide what calls and hints exist.
    pub profile: Profile,
    /// Also accesses as long as a stripe, and sparse files of several gigabytes.
    pub large: bool,
    /// Also what today's libraries can spoil. In ROMIO: a contiguous write amid strided ones, writes
    /// beside a nonblocking collective one, and on Lustre views that overlap. In OMPIO: an access
    /// right after a collective one to the same bytes, and a size or an info object that is wrong
    /// on one rank.
    pub hazards: bool,
    /// Also preallocation, and hints for several aggregators. In both, OMPIO's own ranks race.
    pub ompio_races: bool,
    /// Also `H5close` and `MPI_Finalize`, and `MPI_Abort` in racy programs.
    pub shutdown: bool,
    /// Racy programs branch on the replies that a race decides.
    pub branches: bool,
    /// What a rank does when a call fails.
    pub on_error: OnError,
}

impl Default for Options {
    fn default() -> Self {
        use Layer::{Hdf5, Mpi, MpiIo, Posix};
        Self {
            ranks: 1..=4,
            layers: vec![Hdf5, Hdf5, Hdf5, MpiIo, MpiIo, MpiIo, Mpi, Posix],
            episodes: 2,
            moves: 10,
            profile: Profile::default(),
            large: false,
            hazards: false,
            ompio_races: true,
            shutdown: false,
            branches: false,
            on_error: OnError::Abort,
        }
    }
}

impl Options {
    /// All that the model of `profile` must get right, whether or not it is cheap to run for real.
    pub fn for_model(profile: Profile) -> Self {
        Self { profile, large: true, shutdown: true, branches: true, ..Self::default() }
    }

    fn spares_ompio(&self) -> bool {
        !self.hazards && self.profile.mpiio == MpiIo::Ompio
    }

    /// The rank counts, if at least two are needed.
    fn several_ranks(&self) -> RangeInclusive<u32> {
        2.max(*self.ranks.start())..=2.max(*self.ranks.end())
    }
}

/// Programs that MPI's and HDF5's rules allow on every schedule.
pub fn legal(options: &Options) -> impl Strategy<Value = Program> + use<> {
    let options = options.clone();
    (options.ranks.clone(), episodes(&options))
        .prop_map(move |(ranks, episodes)| write(&options, ranks, &episodes).program())
}

/// Legal programs in which one rank's call is made illegal.
pub fn edited(options: &Options) -> impl Strategy<Value = Edited> + use<> {
    edited_by(options, Edit::VARIANTS)
}

/// The same, with one of `edits`.
pub fn edited_by(options: &Options, edits: &[Edit]) -> impl Strategy<Value = Edited> + use<> {
    let (options, edits) = (options.clone(), edits.to_vec());
    (options.several_ranks(), episodes(&options), seed()).prop_filter_map(
        "no call of the program can be made illegal",
        move |(ranks, episodes, seed)| {
            edit::apply(write(&options, ranks, &episodes), &edits, &Dice::new(seed))
        },
    )
}

/// Programs of two or three ranks whose result depends on the schedule, small enough for the plain
/// search. Some are legal and some are not.
pub fn racy(options: &Options) -> impl Strategy<Value = Program> + use<> {
    let options = options.clone();
    (seed(), vec(seed(), 1..=racy::MOST_MOVES))
        .prop_map(move |(seed, moves)| racy::write(&options, &Dice::new(seed), &moves))
}

/// The hints that change the protocols of `profile`, with sizes that are a few times `unit` bytes.
pub fn hints(profile: &Profile, unit: u64) -> impl Strategy<Value = Hints> + use<> {
    let profile = profile.clone();
    seed().prop_map(move |seed| mpiio::hints(&Dice::new(seed), &profile, unit))
}

/// Ways for `ranks` ranks to share out a row of cells.
pub fn layout(ranks: u32) -> impl Strategy<Value = Layout> {
    seed().prop_map(move |seed| Layout::new(&Dice::new(seed), ranks as usize))
}

/// Value number `case` of `seed`, ready to be shrunk. It does not depend on the other cases.
///
/// # Panics
/// If `strategy` rejects all that it draws.
pub fn tree<S: Strategy>(strategy: &S, seed: u64, case: u64) -> S::Tree {
    let key = [seed, case, 0, 0].map(u64::to_le_bytes).concat();
    let rng = TestRng::from_seed(RngAlgorithm::ChaCha, &key);
    let mut runner = TestRunner::new_with_rng(Config::default(), rng);
    strategy.new_tree(&mut runner).expect("the strategy makes values")
}

/// Value number `case` of `seed`.
pub fn sample<S: Strategy>(strategy: &S, seed: u64, case: u64) -> S::Value {
    tree(strategy, seed, case).current()
}

/// The simplest value of `tree` that `fails`, given that its first does.
pub fn simplest<T: ValueTree>(mut tree: T, mut fails: impl FnMut(&T::Value) -> bool) -> T::Value {
    let (mut simplest, mut more) = (tree.current(), tree.simplify());
    while more {
        let value = tree.current();
        more = if fails(&value) {
            simplest = value;
            tree.simplify()
        } else {
            tree.complicate() || tree.simplify()
        };
    }
    simplest
}

#[derive(Debug)]
struct Episode {
    seed: u64,
    moves: Vec<u64>,
}

/// A smaller seed is no simpler.
fn seed() -> impl Strategy<Value = u64> {
    any::<u64>().no_shrink()
}

fn episodes(options: &Options) -> impl Strategy<Value = Vec<Episode>> + use<> {
    let episode = (seed(), vec(seed(), 0..=options.moves));
    vec(episode.prop_map(|(seed, moves)| Episode { seed, moves }), 1..=options.episodes)
}

fn write<'a>(options: &'a Options, ranks: u32, episodes: &[Episode]) -> Script<'a> {
    let mut script = Script::new(options, ranks as usize);
    let world = script.group.clone();
    for Episode { seed, moves } in episodes {
        let dice = Dice::new(*seed);
        let layer = dice.pick(&options.layers);
        let opening = dice.within(0..=u64::MAX);
        for group in mpi::groups(&mut script, &dice) {
            let Group { comm, .. } = group;
            script.group = group;
            let (opening, moves) = (Dice::new(opening), moves.iter().map(|&seed| Dice::new(seed)));
            match layer {
                Layer::Hdf5 => hdf5::episode(&mut script, &opening, moves),
                Layer::MpiIo => mpiio::episode(&mut script, &opening, moves),
                Layer::Posix => posix::episode(&mut script, &opening, moves),
                Layer::Mpi => moves.for_each(|dice| mpi::communicate(&mut script, &dice)),
            }
            if comm >= Handle::FIRST {
                script.local(Call::MPI_Comm_free(args::Comm { comm }));
            }
        }
        script.group = world.clone();
    }
    let dice = Dice::new(episodes[0].seed.rotate_left(32));
    for call in [Call::H5close, Call::MPI_Finalize] {
        if options.shutdown && dice.one_in(4) {
            script.local(call(args::Nothing {}));
        }
    }
    script
}
