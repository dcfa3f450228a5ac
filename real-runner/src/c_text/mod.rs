//! `repro.c`: a program's C calls as one SPMD source file that needs nothing of rankcheck.

mod checks;
mod frame;
mod statement;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use anyhow::{Result, ensure};
use itertools::Itertools;
use rankcheck_model::report::{CallSite, Counterexample, Finding, RankState};
use rankcheck_model::{Program, RankId};

use self::checks::Checks;
#[cfg(test)]
pub(crate) use self::statement::expression;
use self::statement::{Names, Shape};
use crate::lower::Lowering;
use crate::script::Block;
use crate::spmd::{self, Line, Node};
use crate::steering::{Place, Steering, places};

/// A C program.
pub struct CText {
    /// Its source.
    pub source: String,
    /// The command that builds `repro.c` into `repro`.
    pub build: String,
}

/// The reproducer of `found`, with the steering that it needs and comments at the calls involved.
pub fn c_text(found: &Counterexample) -> Result<CText> {
    let mut notes: BTreeMap<Place, BTreeSet<String>> = BTreeMap::new();
    let mut note = |site: &CallSite, text: String| {
        let place = site.ranks.first().map(|rank| (rank, site.step));
        let exact =
            places(&found.program, site).any(|(at, _)| Some(at) == place) || site.file.is_empty();
        let place =
            if exact { place } else { places(&found.program, site).next().map(|(at, _)| at) };
        place
            .into_iter()
            .for_each(|place| _ = notes.entry(place).or_default().insert(text.clone()));
    };
    let finding = found.findings.first();
    if let Some(guilty) = finding.and_then(|finding| finding.sites.first()) {
        note(guilty, format!("FAULT, {}: {}.", guilty.ranks, guilty.label));
    }
    let symptom = finding.and_then(|finding| finding.symptom.as_ref());
    for group in symptom.iter().flat_map(|symptom| &symptom.groups).take(4) {
        let ranks = &group.site.ranks;
        let verb = match group.state {
            RankState::Blocked => ranks.verb("waits", "wait"),
            RankState::Aborted => ranks.verb("fails", "fail"),
            RankState::Crashed => ranks.verb("crashes", "crash"),
            RankState::Finished | RankState::Unknown => continue,
        };
        note(&group.site, format!("Here {ranks} {verb}."));
    }
    let title =
        finding.map_or_else(|| "A reproducer".into(), |f| format!("{}: {}", f.kind, f.title));
    print(&found.program, &Steering::of(found), &title, &notes, finding)
}

/// The C text of any program that does not branch.
pub fn c_text_of(program: &Program, steering: &Steering, title: &str) -> Result<CText> {
    print(program, steering, title, &BTreeMap::new(), None)
}

fn print(
    program: &Program,
    steering: &Steering,
    title: &str,
    notes: &BTreeMap<Place, BTreeSet<String>>,
    finding: Option<&Finding>,
) -> Result<CText> {
    let lowering = Lowering::new(program, steering);
    let blocks = |rank| -> Result<Vec<Block>> {
        let (_, script) = lowering.start(RankId(rank))?;
        ensure!(
            !script.continues,
            "a program that branches on a reply has no C text; its counterexample has"
        );
        Ok(script.blocks)
    };
    let mut ranks: Vec<_> = (0..program.size()).map(blocks).try_collect()?;
    if let Some(finding) = finding {
        Checks { program, lowering: &lowering, ranks: &mut ranks }.add(finding);
    }
    let names = Names::of(ranks.iter().flatten());
    let lines = (0..).map(RankId).zip(&ranks).map(|(rank, blocks)| {
        let line = |block: &Block| {
            let (shape, numbers) = names.statement(block);
            let notes =
                block.step.and_then(|step| notes.get(&(rank, step)).cloned()).unwrap_or_default();
            Line { shape, numbers, notes }
        };
        blocks.iter().filter(|block| !block.ops.is_empty()).map(line).collect()
    });
    let mut listing = Listing { text: String::new(), size: program.size() };
    listing.nodes(&spmd::merge(lines.collect()), 1);
    Ok(frame::around(&listing.text, &names.declarations(), title, program.size()))
}

/// `text` as a comment. Nothing in it can end the comment, or splice a line to it.
fn comment(text: &str) -> String {
    let plain = text.chars().map(|c| if c.is_ascii_graphic() && c != '\\' { c } else { ' ' });
    let plain: String = plain.take(240).collect();
    format!("/* {} */", plain.replace('*', "* ").replace("/*", "/ *").replace('?', "? ").trim())
}

struct Listing {
    text: String,
    size: u32,
}

impl Listing {
    fn line(&mut self, depth: usize, line: &str) {
        _ = writeln!(self.text, "{:1$}{line}", "", 4 * depth);
    }

    fn nodes(&mut self, nodes: &[Node<Shape>], depth: usize) {
        for node in nodes {
            match node {
                Node::Line { shape, numbers, notes } => {
                    let (lines, principal) = shape.lines(numbers, self.size);
                    for (index, line) in lines.iter().enumerate() {
                        if index == principal && !notes.is_empty() {
                            self.line(depth, &comment(&notes.iter().join(" ")));
                        }
                        self.line(depth, line);
                    }
                }
                Node::Loop { variable, count, body } => {
                    let count = statement::expression(count, self.size);
                    self.line(
                        depth,
                        &format!(
                            "for (long {variable} = 0; {variable} < {count}; {variable}++) {{"
                        ),
                    );
                    self.nodes(body, depth + 1);
                    self.line(depth, "}");
                }
                Node::If { arms, otherwise } => {
                    for (index, (ranks, body)) in arms.iter().enumerate() {
                        let test = format!("if ({}) {{", spmd::condition(ranks, self.size));
                        match index {
                            0 => self.line(depth, &test),
                            _ if *otherwise && index + 1 == arms.len() => {
                                self.line(depth, "} else {")
                            }
                            _ => self.line(depth, &format!("}} else {test}")),
                        }
                        self.nodes(body, depth + 1);
                    }
                    self.line(depth, "}");
                }
            }
        }
    }
}
