//! Hints, which change the protocol and never what a program means.

use rankcheck_model::Profile;
use rankcheck_model::call::Hints;
use rankcheck_model::profile::Driver;

use crate::generate::dice::Dice;

/// Hints for a file's open. Their sizes are a few times `unit`, so that small accesses take rounds.
pub fn hints(dice: &Dice, profile: &Profile, unit: u64) -> Hints {
    let mut hints = Hints::default();
    if dice.one_in(5) {
        return hints;
    }
    let size = || (unit * dice.pick([2, 2, 4, 8])).to_string();
    let number = || dice.within(1..=3).to_string();
    let word = |words: &[&str]| dice.pick(words).to_string();
    let mut sometimes = |chances, key: &str, value| {
        if dice.one_in(chances) {
            hints.0.insert(key.into(), value);
        }
    };
    sometimes(2, "cb_config_list", word(&["*:*", "*:*", "*:2"]));
    sometimes(2, "cb_nodes", number());
    sometimes(2, "cb_buffer_size", size());
    if dice.one_in(5) {
        sometimes(1, "romio_no_indep_rw", word(&["true"]));
    } else {
        sometimes(3, "romio_cb_write", word(&["enable", "enable", "disable"]));
        sometimes(4, "romio_cb_read", word(&["enable", "enable", "disable"]));
    }
    sometimes(8, "romio_ds_write", word(&["enable", "disable"]));
    sometimes(8, "romio_ds_read", word(&["enable", "disable"]));
    sometimes(8, "ind_wr_buffer_size", size());
    sometimes(8, "ind_rd_buffer_size", size());
    sometimes(10, "romio_min_fdomain_size", size());
    if profile.driver == Driver::Lustre {
        sometimes(2, "striping_unit", size());
        sometimes(3, "striping_factor", number());
        sometimes(6, "romio_lustre_co_ratio", number());
        sometimes(8, "romio_lustre_coll_threshold", size());
        sometimes(6, "romio_lustre_ds_in_coll", word(&["disable"]));
    } else {
        sometimes(6, "striping_unit", size());
    }
    hints
}

/// Hints that can be changed while a file is open.
pub(super) fn later_hints(dice: &Dice, unit: u64) -> Hints {
    let size = (unit * dice.pick([2, 4, 8])).to_string();
    let choices =
        [("cb_buffer_size", &*size), ("romio_cb_write", "enable"), ("romio_cb_read", "enable")];
    let (key, value) = dice.pick(choices);
    Hints([(key.into(), value.into())].into())
}
