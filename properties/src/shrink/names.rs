//! Replaces the names that a program gives its files and objects, and forgets its source places.

use std::sync::Arc;

use itertools::Itertools;
use rankcheck_model::Program;
use rankcheck_model::call::{Call, Layer, Name};
use rankcheck_model::program::{ExistingFile, Step, Text};
use rustc_hash::FxHashMap;
use serde_json::Value;

/// The prefixes of a path that select a ROMIO driver.
const DRIVERS: [&str; 3] = ["ufs:", "nfs:", "lustre:"];

/// Equal names get equal replacements, and others different ones.
#[derive(Default)]
struct Names {
    files: FxHashMap<String, String>,
    objects: FxHashMap<String, String>,
}

impl Names {
    fn file(&mut self, path: &str, hdf5: bool) -> String {
        let driver =
            DRIVERS.into_iter().find(|driver| path.starts_with(driver)).unwrap_or_default();
        let new = format!("file{}.{}", self.files.len() + 1, if hdf5 { "h5" } else { "bin" });
        format!("{driver}{}", self.files.entry(path[driver.len()..].into()).or_insert(new))
    }

    fn object(&mut self, path: &str, call: &str) -> String {
        let stems = [("H5G", "group"), ("H5D", "data"), ("H5A", "attribute"), ("H5T", "type")];
        let stem = stems
            .iter()
            .find(|(prefix, _)| call.starts_with(prefix))
            .map_or("name", |(_, stem)| stem);
        let part = |part: &str| match part {
            "" | "." => part.into(),
            _ => {
                let new = format!("{stem}{}", self.objects.len() + 1);
                self.objects.entry(part.into()).or_insert(new).clone()
            }
        };
        path.split('/').map(part).join("/")
    }

    fn rename(&mut self, call: &Call, argument: &str, value: &mut Value) {
        let hdf5 = call.spec().layer == Layer::Hdf5;
        match (argument, value) {
            ("path", Value::String(path)) => *path = self.file(path, hdf5),
            ("to", Value::String(path)) if !hdf5 => *path = self.file(path, false),
            ("name" | "to" | "object", Value::String(path)) => {
                *path = self.object(path, call.name())
            }
            ("shape", Value::Object(shape)) => {
                shape.iter_mut().for_each(|(name, value)| self.rename(call, name, value))
            }
            _ => {}
        }
    }

    fn step(&mut self, step: &Step) -> Step {
        let mut arguments = step.call.arguments();
        arguments.iter_mut().for_each(|(name, value)| self.rename(&step.call, name, value));
        let call = Call::from_name(step.call.name(), Value::Object(arguments));
        Step {
            on_error: step.on_error,
            ..Step::new(call.expect("only names have changed"), step.out)
        }
    }
}

/// `program` with plain names such as `file1.h5` and `data2`, and no source places.
pub fn anonymous(program: &Program) -> Program {
    let mut names = Names::default();
    let text =
        |text: &Arc<Text>| Text::new(text.steps.iter().map(|step| names.step(step)).collect());
    let mut anonymous = Program::new(program.ranks.iter().map(text));
    let file = |file: &ExistingFile| ExistingFile {
        path: Name::from(names.file(&file.path, file.hdf5)),
        ..*file
    };
    anonymous.files = program.files.iter().map(file).collect();
    anonymous
}
