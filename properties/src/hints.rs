//! Hints that look mistyped. Libraries ignore them without a word, so they change no verdict.

use itertools::Itertools;
use rankcheck_model::Program;
use rankcheck_model::call::{Call, Hints};

/// The hints whose value is one of [`POSITIONS`].
const SWITCHES: [&str; 5] = [
    "romio_cb_read",
    "romio_cb_write",
    "romio_ds_read",
    "romio_ds_write",
    "romio_lustre_ds_in_coll",
];
const POSITIONS: [&str; 5] = ["enable", "disable", "automatic", "true", "false"];
/// The other hints of the MPI standard, and of ROMIO and OMPIO on the modelled file systems.
const OTHERS: &str = "access_style cb_block_size cb_buffer_size cb_config_list cb_nodes chunked \
    chunked_item chunked_size collective_buffering direct_read direct_write file_perm filename \
    ind_rd_buffer_size ind_wr_buffer_size io_node_list nb_proc num_io_nodes romio_cb_alltoall \
    romio_cb_ds_threshold romio_cb_fr_alignment romio_cb_fr_type romio_cb_pfr romio_filesystem_type \
    romio_lustre_co_ratio romio_lustre_coll_threshold romio_lustre_start_iodevice \
    romio_min_fdomain_size romio_no_indep_rw romio_synchronized_flush romio_visibility_immediate \
    start_iodevice stripe_size stripe_width striping_factor striping_unit";
/// How many typing errors a name may have and still be near.
const ERRORS: usize = 2;

fn given(call: &Call) -> Option<&Hints> {
    match call {
        Call::MPI_File_open(a) => Some(&a.hints),
        Call::MPI_File_set_info(a) => Some(&a.hints),
        Call::MPI_File_set_view(a) => Some(&a.hints),
        Call::H5Fcreate(a) | Call::H5Fopen(a) => Some(&a.hints),
        _ => None,
    }
}

/// The one of `known` that `word` is a slip for.
fn meant<'a>(word: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.trim().to_lowercase();
    let errors = |known: &str| {
        let spellings = [known, known.trim_start_matches("romio_")];
        spellings.map(|known| strsim::osa_distance(&word, known)).into_iter().min()
    };
    known.filter(|known| errors(known) <= Some(ERRORS)).min_by_key(|known| errors(known))
}

fn doubt(key: &str, value: &str) -> Option<String> {
    let known = || SWITCHES.into_iter().chain(OTHERS.split(' '));
    if !known().contains(&key) {
        let meant = meant(key, known())?;
        return Some(format!("the libraries ignore the hint `{key}`; did you mean `{meant}`?"));
    }
    let is_position = POSITIONS.iter().any(|known| value.eq_ignore_ascii_case(known));
    (SWITCHES.contains(&key) && !is_position).then(|| {
        format!("the libraries ignore `{key}={value}`; it takes enable, disable or automatic")
    })
}

/// A note, with its place, for each doubtful hint before the ranks' first branches.
pub(crate) fn doubts(program: &Program) -> Vec<String> {
    let hints = program.texts().flat_map(|text| &text.steps).flat_map(|step| {
        given(&step.call).into_iter().flat_map(|hints| &hints.0).map(|hint| (hint, &step.site))
    });
    let notes = hints.unique().filter_map(|((key, value), site)| {
        let place = site.line.map(|line| format!("{}:{line}: ", site.file));
        Some(place.unwrap_or_default() + &doubt(key, value)?)
    });
    notes.unique().collect()
}
