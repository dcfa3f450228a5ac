//! What differs between the two ABIs: the size of a handle, the constants, and the status.

use std::sync::OnceLock;

use crate::foreign::{Word, text_in};
use crate::format::{ANY, CANCELLED, NOBODY, NULL, SELF, WORLD};
use crate::{log, modules};

/// The kinds of handle, numbered as MPICH marks them.
#[derive(Clone, Copy)]
pub enum Kind {
    Comm = 1,
    Datatype = 3,
    Info = 7,
    Request = 11,
}

pub struct Abi {
    /// Handles are `int`s, not pointers.
    mpich: bool,
    pub world: Word,
    pub own: Word,
    /// The null handle of each [`Kind`], in order.
    nulls: [Word; 4],
    /// From `MPI_MAX` to `MPI_MAXLOC`, in MPICH's order.
    operators: [Word; 12],
    pub in_place: Word,
    pub status_ignore: Word,
    pub tag_ub: i32,
    /// `MPI_COMBINER_NAMED`. The other combiners follow in the same order in both.
    pub named: i32,
}

impl Abi {
    fn mpich() -> Self {
        Self {
            mpich: true,
            world: Word(0x4400_0000),
            own: Word(0x4400_0001),
            nulls: [0x0400_0000, 0x0c00_0000, 0x1c00_0000, 0x2c00_0000].map(Word),
            operators: std::array::from_fn(|index| Word(0x5800_0001 + index)),
            in_place: Word(usize::MAX),
            status_ignore: Word(1),
            tag_ub: 0x6440_0001,
            named: 1,
        }
    }

    fn open_mpi() -> Self {
        let object = |name: &str| modules::variable(&format!("ompi_{name}")).unwrap_or_default();
        let operators = [
            "max", "min", "sum", "prod", "land", "band", "lor", "bor", "lxor", "bxor", "minloc",
            "maxloc",
        ];
        Self {
            mpich: false,
            world: object("mpi_comm_world"),
            own: object("mpi_comm_self"),
            nulls: ["mpi_comm_null", "mpi_datatype_null", "mpi_info_null", "request_null"]
                .map(object),
            operators: operators.map(|name| object(&format!("mpi_op_{name}"))),
            in_place: Word(1),
            status_ignore: Word::NULL,
            tag_ub: 0,
            named: 0,
        }
    }

    fn detect() -> Option<Self> {
        log::begin();
        let (mut version, mut length) = (vec![0u8; 1 << 15], 0);
        ask!(PMPI_Get_library_version(&mut version[..], &mut length));
        let version = text_in(&version);
        log::fact("mpi", version.trim().lines().next().unwrap_or_default());
        if modules::variable("ompi_mpi_comm_world").is_some() {
            Some(Self::open_mpi())
        } else if modules::variable("MPIR_Dup_fn").is_some() {
            Some(Self::mpich())
        } else {
            log::fact("unsupported", "this MPI has neither MPICH's ABI nor Open MPI's");
            None
        }
    }

    /// An argument that is a handle, without the bits that C leaves undefined.
    pub fn handle(&self, word: Word) -> Word {
        if self.mpich { Word(word.0 as u32 as usize) } else { word }
    }

    pub fn handle_size(&self) -> usize {
        if self.mpich { 4 } else { 8 }
    }

    /// Element `index` of an array of handles.
    pub fn handle_at(&self, array: Word, index: usize) -> Word {
        let place =
            Word(if array == Word::NULL { 0 } else { array.0 + index * self.handle_size() });
        let handle =
            if self.mpich { place.read::<u32>().map(|h| Word(h as usize)) } else { place.read() };
        handle.unwrap_or_default()
    }

    pub fn is_null(&self, kind: Kind, word: Word) -> bool {
        self.handle(word) == self.nulls[kind as usize / 3]
    }

    /// Whether MPI can be asked about `word`. A question about a bad handle would end the job.
    pub fn is_valid(&self, kind: Kind, word: Word) -> bool {
        let plausible =
            if self.mpich { (word.0 >> 26) & 0xf == kind as usize } else { word.0 > 4096 };
        plausible && !self.is_null(kind, word) && super::world::is_running()
    }

    /// A communicator as the log names it.
    pub fn comm(&self, word: Word) -> i64 {
        match self.handle(word) {
            comm if comm == self.world => WORLD,
            comm if comm == self.own => SELF,
            comm if comm == Word::NULL || self.is_null(Kind::Comm, comm) => NULL,
            comm => comm.long(),
        }
    }

    /// A request as the log names it.
    pub fn request(&self, request: Word) -> i64 {
        if self.is_null(Kind::Request, request) { NULL } else { request.long() }
    }

    /// A rank as the log names it.
    pub fn peer(&self, rank: i32) -> i64 {
        match (rank, self.mpich) {
            (-2, true) | (-1, false) => ANY,
            (-1, true) | (-2, false) => NOBODY,
            _ => rank.into(),
        }
    }

    pub fn operator(&self, word: Word) -> i64 {
        let found = self.operators.iter().position(|&known| known == self.handle(word));
        found.map_or(0, |index| index as i64 + 1)
    }

    /// The source and the tag in element `index` of an array of statuses.
    pub fn status(&self, array: Word, index: usize) -> [i64; 2] {
        let size = if self.mpich { 20 } else { 24 };
        let status = Word(array.0 + index * size).read::<[i32; 4]>().unwrap_or_default();
        let (source, tag, cancelled) = if self.mpich {
            (status[2], status[3], status[1] & 1)
        } else {
            (status[0], status[1], status[3])
        };
        [if cancelled != 0 { CANCELLED } else { self.peer(source) }, tag.into()]
    }
}

static ABI: OnceLock<Option<Abi>> = OnceLock::new();

pub fn is_understood() -> bool {
    ABI.get_or_init(Abi::detect).is_some()
}

/// The ABI in use. Arguments are described only where it [`is_understood`].
pub fn abi() -> &'static Abi {
    ABI.get().and_then(Option::as_ref).expect("the ABI is known")
}
