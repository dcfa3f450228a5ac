//! The hints that change a protocol (`ad_hints.c`, `ad_lustre_hints.c`).

use crate::call;
use crate::profile::{Driver, Fork, Profile, Version};

/// A hint that is `automatic`, `enable` or `disable`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, strum::EnumString)]
#[strum(ascii_case_insensitive)]
#[allow(missing_docs)]
pub enum Switch {
    #[default]
    Automatic,
    #[strum(serialize = "enable", serialize = "true")]
    Enable,
    #[strum(serialize = "disable", serialize = "false")]
    Disable,
}

/// A file's hints. The fields are named as the hints are, less `romio_`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
#[non_exhaustive]
pub struct Hints {
    pub cb_read: Switch,
    pub cb_write: Switch,
    pub ds_read: Switch,
    pub ds_write: Switch,
    pub cb_buffer_size: u64,
    pub cb_nodes: Option<u64>,
    /// The N of a `cb_config_list` of the form `*:N`.
    pub cb_per_node: Option<u64>,
    pub no_indep_rw: bool,
    pub ind_rd_buffer_size: u64,
    pub ind_wr_buffer_size: u64,
    pub min_fdomain_size: u64,
    pub striping_unit: Option<u64>,
    pub striping_factor: Option<u64>,
    pub synchronized_flush: bool,
    pub lustre_co_ratio: u64,
    pub lustre_coll_threshold: u64,
    pub lustre_ds_in_coll: Switch,
}

impl Default for Hints {
    fn default() -> Self {
        Self {
            cb_read: Switch::Automatic,
            cb_write: Switch::Automatic,
            ds_read: Switch::Automatic,
            ds_write: Switch::Automatic,
            cb_buffer_size: 16 << 20,
            cb_nodes: None,
            cb_per_node: None,
            no_indep_rw: false,
            ind_rd_buffer_size: 4 << 20,
            ind_wr_buffer_size: 512 << 10,
            min_fdomain_size: 0,
            striping_unit: None,
            striping_factor: None,
            synchronized_flush: false,
            lustre_co_ratio: 1,
            lustre_coll_threshold: 0,
            lustre_ds_in_coll: Switch::Enable,
        }
    }
}

/// The reserved hints that must be the same on all ranks (MPI 4.1, section 15.2.8).
const SAME: [&str; 8] = [
    "cb_block_size",
    "cb_buffer_size",
    "cb_nodes",
    "chunked",
    "collective_buffering",
    "file_perm",
    "striping_factor",
    "striping_unit",
];

/// ROMIO compares these by a broadcast, as it does the others that it knows, but no modelled step reads them.
const UNREAD: [&str; 6] = [
    "romio_cb_fr_alignment",
    "romio_cb_ds_threshold",
    "romio_cb_alltoall",
    "romio_cb_pfr",
    "romio_cb_fr_type",
    "romio_lustre_start_iodevice",
];

/// The values that `given` has for the hints that must be the same.
pub(super) fn must_agree(given: &call::Hints) -> [Option<&String>; 8] {
    SAME.map(|key| given.0.get(key))
}

impl Hints {
    /// Takes in what the user gave. Returns how many of them ROMIO compares across ranks.
    pub(super) fn update(
        &mut self,
        profile: &Profile,
        given: &call::Hints,
        opening: bool,
        driver: Driver,
    ) -> usize {
        let (mut compared, lustre) = (0, driver == Driver::Lustre);
        let intel = lustre && profile.fork == Fork::Intel;
        let compares_factor = intel || profile.romio >= Version(4, 2, 0);
        for (key, value) in &given.0 {
            let number =
                value.trim().parse::<u32>().ok().map(u64::from).filter(|&number| number > 0);
            let switch = value.parse().unwrap_or_default();
            compared += 1;
            match key.as_str() {
                "romio_cb_read" => self.cb_read = switch,
                "romio_cb_write" => self.cb_write = switch,
                // `ADIOI_NFS_ReadStrided` and `ADIOI_NFS_WriteStrided` always sieve.
                "romio_ds_read" | "romio_ds_write" if driver == Driver::Nfs => {}
                "romio_ds_read" => self.ds_read = switch,
                "romio_ds_write" => self.ds_write = switch,
                "cb_buffer_size" => self.cb_buffer_size = number.unwrap_or(self.cb_buffer_size),
                "cb_nodes" if opening => {
                    self.cb_nodes = number;
                    compared -= usize::from(intel);
                }
                "striping_factor" => {
                    self.striping_factor = number;
                    compared -= usize::from(!compares_factor);
                }
                "romio_no_indep_rw" => self.no_indep_rw = switch == Switch::Enable,
                "ind_rd_buffer_size" => {
                    self.ind_rd_buffer_size = number.unwrap_or(self.ind_rd_buffer_size)
                }
                "ind_wr_buffer_size" => {
                    self.ind_wr_buffer_size = number.unwrap_or(self.ind_wr_buffer_size)
                }
                "romio_min_fdomain_size" => self.min_fdomain_size = number.unwrap_or(0),
                "striping_unit" => {
                    self.striping_unit = number;
                    // The Lustre driver once compared it a second time.
                    compared += usize::from(lustre && !compares_factor);
                }
                "romio_synchronized_flush" => self.synchronized_flush = switch == Switch::Enable,
                "romio_lustre_co_ratio" if lustre => self.lustre_co_ratio = number.unwrap_or(1),
                "romio_lustre_coll_threshold" if lustre => {
                    self.lustre_coll_threshold = number.unwrap_or(0)
                }
                "romio_lustre_ds_in_coll" if lustre => self.lustre_ds_in_coll = switch,
                key if UNREAD.contains(&key) => {}
                _ => compared -= 1,
            }
            if key == "cb_config_list" && opening {
                let count = value.strip_prefix("*:").map(|count| count.parse().unwrap_or(u64::MAX));
                self.cb_per_node = Some(count.unwrap_or(1).max(1));
            }
        }
        // Deferred open needs collective buffering, and gives way where that is switched off.
        self.no_indep_rw &= self.cb_read != Switch::Disable && self.cb_write != Switch::Disable;
        if self.no_indep_rw {
            (self.cb_read, self.cb_write) = (Switch::Enable, Switch::Enable);
        }
        compared
    }

    /// `romio_ds_read` or `romio_ds_write`.
    pub(super) fn sieving(&self, direction: call::Direction) -> Switch {
        if direction == call::Direction::Write { self.ds_write } else { self.ds_read }
    }

    /// `ADIOI_cb_config_list_parse`: the first ranks of each node in turn, up to `cb_nodes`.
    pub fn aggregators(&self, nodes: &[u32]) -> Vec<u32> {
        use itertools::Itertools;
        let mut first_rank = rustc_hash::FxHashMap::default();
        let by_node = (0..)
            .zip(nodes)
            .map(|(rank, node)| (*first_rank.entry(node).or_insert(rank), rank))
            .sorted()
            .collect_vec();
        let leaders = by_node.chunk_by(|a, b| a.0 == b.0).flat_map(|node| {
            node.iter().take(self.cb_per_node.unwrap_or(1) as usize).map(|&(_, rank)| rank)
        });
        leaders.take(self.cb_nodes.unwrap_or(u64::MAX) as usize).collect()
    }
}
