//! How a program's calls hang together: which calls of different ranks are one operation, and
//! which calls of one rank need an earlier one.

use std::hash::{DefaultHasher, Hash, Hasher};

use itertools::Itertools;
use rankcheck_model::Program;
use rankcheck_model::call::{ANY, Call, Handle, Handles, Layer, Timing};
use rankcheck_model::program::Step;
use rustc_hash::FxHashMap;

/// A rank and the index of one of its steps.
pub(super) type Position = (usize, usize);

/// What is known of one step.
pub(super) struct Role {
    /// Equal for the calls of one collective operation, and for a send and its receive.
    pub operation: u64,
    /// The earlier steps of its rank that it has no meaning without: for each handle, its maker.
    pub needs: Vec<(Handle, usize)>,
    /// Whether it only ends what an earlier step began, and so goes only when that does.
    pub closes: bool,
    /// The communicator that its first handle is, or was made from: an index into the groups.
    group: usize,
}

pub(super) struct Structure {
    pub roles: Vec<Vec<Role>>,
    /// The world ranks of each communicator's members, in order.
    groups: Vec<Vec<usize>>,
}

#[derive(Clone, Default)]
struct Made {
    /// Equal on all ranks for handles of the same thing.
    identity: u64,
    group: usize,
    /// The steps that took the references that are still held, the maker first.
    references: Vec<usize>,
    maker: Option<usize>,
}

/// The members of each communicator that a split makes, with their keys.
#[derive(Default)]
struct Groups {
    by_identity: FxHashMap<u64, usize>,
    /// The parent's index and the members.
    splits: Vec<(usize, Vec<(i64, usize)>)>,
}

fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

pub(super) fn handles(call: &Call) -> Vec<Handle> {
    let mut handles = Vec::new();
    call.each_handle(&mut |handle| handles.push(handle));
    handles
}

impl Groups {
    fn join(&mut self, identity: u64, parent: usize, key: i64, rank: usize) -> usize {
        let group = *self.by_identity.entry(identity).or_insert_with(|| {
            self.splits.push((parent, Vec::new()));
            self.splits.len() - 1
        });
        self.splits[group].1.push((key, rank));
        group
    }

    /// A parent comes before its children, so its order is known when theirs is needed.
    fn ordered(self) -> Vec<Vec<usize>> {
        let mut places: Vec<FxHashMap<usize, usize>> = Vec::new();
        let order = |(parent, members): (usize, Vec<(i64, usize)>)| {
            let in_parent = |rank| places.get(parent).and_then(|places| places.get(&rank).copied());
            let members = members.into_iter().sorted_by_key(|&(key, rank)| (key, in_parent(rank)));
            let members = members.map(|(_, rank)| rank).collect_vec();
            places.push(members.iter().copied().zip(0..).collect());
            members
        };
        self.splits.into_iter().map(order).collect()
    }
}

/// The roles of one rank's steps. A message's `operation` is only its communicator so far.
fn roles(rank: usize, steps: &[Step], groups: &mut Groups) -> Vec<Role> {
    let mut predefined =
        |identity| Made { identity, group: groups.join(identity, 0, 0, rank), ..Made::default() };
    let predefined = [(Handle::WORLD, predefined(0)), (Handle::SELF, predefined(digest(rank)))];
    let mut made = FxHashMap::from_iter(predefined);
    let (mut seen, mut splits) = (FxHashMap::<u64, u64>::default(), FxHashMap::default());
    let role = |(index, step): (usize, &Step)| {
        let (call, spec, handles) = (&*step.call, step.call.spec(), handles(&step.call));
        let first = handles.first().and_then(|handle| made.get(handle));
        let (subject, group) = first.map_or((0, 0), |made| (made.identity, made.group));
        let mut hasher = DefaultHasher::new();
        (spec.name, subject).hash(&mut hasher);
        call.hash_agreed(&mut hasher);
        let earlier = seen.entry(hasher.finish()).or_default();
        *earlier += 1;
        let operation = digest((hasher.finish(), *earlier));

        let need = |handle: Handle| {
            let made = made.get_mut(&handle)?;
            let released = spec.drops().then(|| made.references.pop()).flatten();
            Some((handle, released.or(made.maker)?))
        };
        let mut needs = handles.iter().copied().filter_map(need).collect_vec();
        let mut closes = spec.drops() && !needs.is_empty();
        match call {
            Call::H5Iinc_ref(a) => made.entry(a.id).or_default().references.push(index),
            Call::Access(form, a) if form.timing == Timing::Split => {
                _ = splits.insert(a.file, index)
            }
            Call::SplitEnd(_, a) => {
                let begin = splits.remove(&a.file);
                closes = begin.is_some();
                needs.extend(begin.map(|begin| (a.file, begin)));
            }
            _ => {}
        }
        if spec.makes().is_some() {
            let (mut identity, mut group) = (operation, group);
            if let Call::MPI_Comm_split(a) = call {
                identity = digest((operation, a.color));
                group = groups.join(identity, group, a.key, rank);
            } else if let Call::MPI_Comm_create_group(a) = call {
                // The order is right where the parent is the world, which it nearly always is.
                let key = a.members.iter().position(|&member| member as usize == rank);
                identity = digest((operation, &a.members));
                group = groups.join(identity, group, key.unwrap_or(0) as i64, rank);
            }
            let made = made.entry(step.out).or_default();
            if made.references.is_empty() {
                *made = Made { identity, group, references: Vec::new(), maker: Some(index) };
            }
            made.references.push(index);
        }
        let is_message = matches!(call, Call::Send(..) | Call::MPI_Recv(_) | Call::MPI_Irecv(_));
        Role { operation: if is_message { subject } else { operation }, needs, closes, group }
    };
    steps.iter().enumerate().map(role).collect()
}

impl Structure {
    pub fn new(program: &Program) -> Self {
        let mut groups = Groups::default();
        let texts = || program.ranks.iter().enumerate();
        let roles = texts().map(|(rank, text)| roles(rank, &text.steps, &mut groups)).collect();
        let mut structure = Self { roles, groups: groups.ordered() };
        for (rank, text) in texts() {
            let mut seen = FxHashMap::<(bool, u64), u64>::default();
            for (index, step) in text.steps.iter().enumerate() {
                let peer = |peer: i32| structure.members((rank, index)).get(peer as usize).copied();
                let (sends, envelope) = match &*step.call {
                    Call::Send(_, a) => (true, (Some(rank), peer(a.dest as i32), a.tag)),
                    Call::MPI_Recv(a) | Call::MPI_Irecv(a) if a.source == ANY => {
                        (false, (None, Some(rank), a.tag))
                    }
                    Call::MPI_Recv(a) | Call::MPI_Irecv(a) => {
                        (false, (peer(a.source), Some(rank), a.tag))
                    }
                    _ => continue,
                };
                let operation = &mut structure.roles[rank][index].operation;
                let channel = digest((*operation, envelope));
                let earlier = seen.entry((sends, channel)).or_default();
                *earlier += 1;
                *operation = digest((channel, *earlier));
            }
        }
        structure
    }

    pub fn role(&self, (rank, index): Position) -> &Role {
        &self.roles[rank][index]
    }

    /// The world ranks of the communicator that the step at `position` is about.
    pub fn members(&self, position: Position) -> &[usize] {
        &self.groups[self.role(position).group]
    }
}

/// How many calls lack a partner: sends and receives that do not pair off, and operations that
/// may be collective and that only some members make.
pub(super) fn loose_ends(program: &Program) -> usize {
    let structure = Structure::new(program);
    let call = |(rank, index): Position| &*program.ranks[rank].steps[index].call;
    let (mut messages, mut partial) = (0isize, 0);
    for set in Grain::Operation.sets(program, &structure, |role| !role.closes) {
        for &position in &set {
            match call(position) {
                Call::Send(..) => messages += 1,
                Call::MPI_Recv(_) | Call::MPI_Irecv(_) => messages -= 1,
                _ => {}
            }
        }
        let is_collective = match call(set[0]) {
            Call::Collective(..) | Call::MPI_Comm_dup(_) | Call::MPI_Comm_split(_) => true,
            Call::Access(form, _) => form.collective,
            Call::Transfer(_, a) => a.collective,
            other => matches!(other.spec().layer, Layer::MpiIo | Layer::Hdf5),
        };
        partial += usize::from(is_collective && set.len() < structure.members(set[0]).len());
    }
    messages.unsigned_abs() + partial
}

/// Which steps are changed together.
#[derive(Clone, Copy)]
pub(super) enum Grain {
    /// All calls from one place in the source.
    Statement,
    /// One operation, on all ranks that take part.
    Operation,
    /// The nth call from one place in the source, on all ranks. It differs from an operation where
    /// the ranks' arguments do not agree.
    Visit,
    /// One call of one rank.
    Call,
}

impl Grain {
    /// The steps that `wanted` picks, in sets of this grain, roughly in the order of a run.
    pub fn sets(
        self,
        program: &Program,
        structure: &Structure,
        wanted: impl Fn(&Role) -> bool,
    ) -> Vec<Vec<Position>> {
        let mut sets = FxHashMap::<u64, Vec<Position>>::default();
        for (rank, text) in program.ranks.iter().enumerate() {
            let mut visits = FxHashMap::<u64, u64>::default();
            for (index, step) in text.steps.iter().enumerate() {
                let (role, statement) =
                    (structure.role((rank, index)), || digest((&step.site, step.name())));
                let key = match self {
                    _ if !wanted(role) => continue,
                    Self::Statement => statement(),
                    Self::Operation => role.operation,
                    Self::Visit => digest((
                        statement(),
                        visits.entry(statement()).and_modify(|n| *n += 1).or_default(),
                    )),
                    Self::Call => digest((rank, index)),
                };
                sets.entry(key).or_default().push((rank, index));
            }
        }
        let progress = |(rank, index): Position| (index << 24) / program.ranks[rank].steps.len();
        sets.into_values().sorted_by_key(|set| (progress(set[0]), set[0])).collect()
    }
}
