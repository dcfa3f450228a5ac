//! Adds the calls that make a silent fault show.

use std::sync::Arc;

use rankcheck_model::Program;
use rankcheck_model::call::{Call, Handle, HandleKind, args};
use rankcheck_model::program::{Step, Text};
use rankcheck_model::report::{Counterexample, Kind, Outcome};

/// Where ranks create one HDF5 object under different names and the job ends well: the program in
/// which each then opens the file again and looks for its own name. The file can hold only one.
pub fn with_witness(found: &Counterexample) -> Option<Program> {
    let root = found.findings.first()?;
    let silent = root.symptom.as_ref()?.outcome == Outcome::Mismatch;
    let guilty = root.sites.first().filter(|_| silent && root.kind == Kind::ArgumentMismatch)?;
    let witnessed = |text: &Arc<Text>| {
        let (before, rest) = text.steps.split_at_checked(guilty.step as usize)?;
        let (loc, name) = match &*rest.first()?.call {
            Call::H5Dcreate(a) => (a.loc, a.name.clone()),
            Call::H5Gcreate(a) | Call::H5Tcommit(a) => (a.loc, a.name.clone()),
            _ => return None,
        };
        let (Call::H5Fcreate(a) | Call::H5Fopen(a)) =
            &*before.iter().rfind(|step| step.out == loc)?.call
        else {
            return None;
        };
        let again = args::FileAccess { path: a.path.clone(), ..Default::default() };
        let close = Call::closing(HandleKind::File, loc);
        let closed = before.len() + rest.iter().position(|step| *step.call == close)? + 1;
        let last = text.steps.iter().map(|step| step.out).max()?;
        let (file, object) = (Handle(last.0 + 1), Handle(last.0 + 2));
        let look = args::Named { loc: file, name: name.clone(), ..Default::default() };
        let closing = |kind, handle| Step::new(Call::closing(kind, handle), Handle::default());
        let calls = [
            Step::new(Call::H5Fopen(again), file),
            Step::new(Call::H5Oopen(look), object),
            closing(HandleKind::Object, object),
            closing(HandleKind::File, file),
        ];
        let steps = [&text.steps[..closed], &calls, &text.steps[closed..]].concat();
        Some((name, Arc::new(Text::new(steps))))
    };
    let (names, ranks): (Vec<_>, _) =
        found.program.ranks.iter().map(witnessed).collect::<Option<_>>()?;
    let differ = names.iter().any(|name| *name != names[0]);
    differ.then(|| Program { ranks, ..found.program.clone() })
}
