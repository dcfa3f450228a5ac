//! The wait-for graph in Graphviz's language.

use itertools::Itertools;
use rankcheck_model::report::Symptom;

use crate::render::{symptom, tame};

/// The first line of every graph.
pub const MARK: &str = "// Who waits for whom, by rankcheck.";

/// Whether `edge` is one of the waits that close the cycle.
pub fn is_on_cycle(symptom: &Symptom, edge: (usize, usize)) -> bool {
    symptom.cycle.iter().copied().circular_tuple_windows().any(|wait: (_, _)| wait == edge)
}

/// A node for each group of ranks. With no symptom, the graph is empty.
pub fn graph(symptom: Option<&Symptom>) -> String {
    let mut text = format!("{MARK}\ndigraph waits {{\n    node [shape=box, fontname=monospace];\n");
    if let Some(symptom) = symptom {
        for (index, group) in symptom.groups.iter().enumerate() {
            let frames = group.stack.iter().map(|frame| format!("  > {frame}"));
            let lines = [symptom::headline(group)].into_iter().chain(frames);
            let lines = lines.chain([group.site.label.clone()]).filter(|line| !line.is_empty());
            let label: String = lines.map(|line| escaped(&line) + "\\l").collect();
            text += &format!("    {index} [label=\"{label}\"];\n");
        }
        for &(from, to) in &symptom.waits_for {
            let style = if is_on_cycle(symptom, (from, to)) { " [color=red]" } else { "" };
            text += &format!("    {from} -> {to}{style};\n");
        }
    }
    text + "}\n"
}

fn escaped(text: &str) -> String {
    tame(text).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}
