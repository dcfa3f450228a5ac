//! A scenario in the hands of a checker: alone, or as a workload of a comparison.

use rankcheck_model::Program;
use rankcheck_properties::Checker;
use rankcheck_properties::compare::{Error, Workload};

use super::{Instance, Scenario, Settings};

impl Instance {
    /// A checker with the scenario's profile and fault budget.
    pub fn checker(&self) -> Checker {
        let mut checker = Checker::new(self.profile.clone());
        checker.faults = self.faults;
        checker
    }
}

impl Workload for Scenario {
    fn name(&self) -> String {
        self.script.file.clone()
    }

    fn prepare(&self, ranks: Option<u32>) -> Result<(Program, Checker), Error> {
        let instance = self.instantiate(&Settings { ranks, ..Settings::default() })?;
        let checker = instance.checker();
        Ok((instance.program, checker))
    }
}
