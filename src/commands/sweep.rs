//! `rankcheck sweep`.

use std::path::PathBuf;

use anyhow::Result;
use itertools::{Itertools, iproduct};
use rankcheck_model::Profile;

use crate::options::assignment;
use crate::range::RankOptions;
use crate::suite::scenarios::{Trial, TrialOptions, ensure_few};
use crate::{Status, input};

/// Check one scenario for every combination of rank counts, parameters and profiles
///
/// Each combination must be clean. In each option, commas separate the choices.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  rankcheck sweep io.rhai --ranks 2..8,64 --set steps=1..4 \
    --profile lustre,nfs --profile mpich,openmpi")]
pub struct Args {
    /// The scenario
    file: PathBuf,
    #[command(flatten)]
    ranks: RankOptions,
    /// Values of a parameter, among them ranges A..B; can be repeated
    #[arg(long, value_name = "KEY=VALUE,...", value_parser = assignment)]
    set: Vec<(String, String)>,
    /// Profiles, variants or settings, of which each case takes one; can be repeated
    #[arg(long, value_name = "NAME,...")]
    profile: Vec<String>,
    /// How many I/O calls may fail in one run [default: the scenario's own, or 0]
    #[arg(long, value_name = "N,...", value_delimiter = ',')]
    faults: Vec<u32>,
    #[command(flatten)]
    options: TrialOptions,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        let scenario = input::scenario(&self.file)?;
        scenario.require_parameters(self.set.iter().map(|(key, _)| key))?;
        let counts = self.ranks.each();
        let faults =
            self.faults.into_iter().unique().map(Some).pad_using(1, |_| None).collect_vec();
        let values = self.set.iter().map(|(key, list)| {
            Ok(values(list)?.into_iter().map(|value| (key.clone(), value)).collect())
        });
        let values: Vec<Vec<_>> = values.collect::<Result<_>>()?;
        let names = self.profile.iter().map(|list| list.split(',').map(String::from).collect());
        let names: Vec<Vec<_>> = names.collect();
        Profile::named(names.iter().flatten())?;
        let sizes = values.iter().map(Vec::len).chain(names.iter().map(Vec::len));
        ensure_few(sizes.chain([counts.len(), faults.len()]))?;

        let values = values.into_iter().multi_cartesian_product();
        let names = names.into_iter().multi_cartesian_product();
        let trials = iproduct!(values, names, faults, counts);
        let trials = trials.map(|(parameters, profile, faults, ranks)| Trial {
            scenario: 0,
            ranks,
            parameters,
            profile,
            faults,
            clean: true,
        });
        self.options.run(&[(self.file, Ok(scenario))], &trials.collect::<Vec<_>>())
    }
}

/// The values in `list`, with each range of integers written out.
fn values(list: &str) -> Result<Vec<String>> {
    let mut values = Vec::new();
    for item in list.split(',') {
        let ends = item.split_once("..").map(|(a, b)| (a.parse::<i64>(), b.parse::<i64>()));
        match ends {
            Some((Ok(first), Ok(last))) => {
                anyhow::ensure!(first <= last, "the range {item} ends before it starts");
                ensure_few([first.abs_diff(last) as usize])?;
                values.extend((first..=last).map(|number| number.to_string()));
            }
            _ => values.push(item.into()),
        }
    }
    Ok(values)
}
