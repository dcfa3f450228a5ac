//! Writes a program as a scenario: one script for all ranks, with loops and tests of the rank.

mod statement;

use std::collections::BTreeSet;

use itertools::Itertools;
use rankcheck_model::profile::{Defect, NAMED};
use rankcheck_model::report::Finding;
use rankcheck_model::{Profile, Program, RankId};
use rankcheck_real_runner::spmd::{self, Node, Number};

use super::Expectation;
use crate::render::tame;
use statement::{CLOSED, HOLE, Statement, quoted};

/// A program and what a scenario says about it.
pub struct Listing<'a> {
    /// The calls. Each rank's are written up to its first branch.
    pub program: &'a Program,
    /// The libraries.
    pub profile: &'a Profile,
    /// How many I/O calls may fail.
    pub faults: u32,
    /// The result to expect.
    pub expected: Option<Expectation>,
    /// A finding of this program, whose calls get comments.
    pub finding: Option<&'a Finding>,
}

/// The fewest names and settings that `--profile` needs to give `profile`.
pub fn profile_names(profile: &Profile) -> Vec<String> {
    let wanted = profile.settings();
    let missing = |names: &[&str]| {
        let reached = Profile::named(names).expect("the names are known");
        let has_no_more = reached.variants.is_subset(&profile.variants)
            && reached.mended.is_subset(&profile.mended);
        let reached = reached.settings();
        let differing = wanted.iter().filter(|setting| !reached.contains(setting));
        has_no_more
            .then(|| differing.map(|(key, value)| format!("{key}={value}")).sorted().collect_vec())
    };
    let (mut names, mut rest) = (Vec::new(), missing(&[]).unwrap_or_default());
    loop {
        let known = Defect::all().map(Defect::name).chain(NAMED.iter().map(|named| named.name));
        let with = |name| Some((name, missing(&[&names[..], &[name]].concat())?));
        match known.filter_map(with).min_by_key(|(_, left)| left.len()) {
            Some((name, left)) if left.len() < rest.len() => {
                names.push(name);
                rest = left;
            }
            _ => return names.into_iter().map(String::from).chain(rest).collect(),
        }
    }
}

impl Listing<'_> {
    /// The scenario.
    pub fn text(&self) -> String {
        let size = self.program.size();
        let mut lines = vec![format!("ranks({size});")];
        let names = profile_names(self.profile);
        let list = names.iter().map(|name| quoted(name)).join(", ");
        lines.extend((!names.is_empty()).then(|| format!("profile([{list}]);")));
        lines.extend((self.faults > 0).then(|| format!("faults({});", self.faults)));
        lines.extend(self.expected.map(|expected| format!("expect(\"{expected}\");")));
        lines.extend(self.program.files.iter().map(|file| {
            format!(
                "existing_file({}, #{{ size: {}, hdf5: {} }});",
                quoted(&file.path),
                file.size,
                file.hdf5
            )
        }));
        lines.push(String::new());

        let ranks = (0..size).map(|rank| {
            statement::lines(self.program.text(RankId(rank)), |step| self.notes(RankId(rank), step))
        });
        let ranks = ranks.collect_vec();
        if ranks.iter().flatten().any(|line| line.shape.uses_closed) {
            lines.push(format!(
                "let {CLOSED} = MPI_Comm_dup(MPI_COMM_SELF);\nMPI_Comm_free({CLOSED});"
            ));
        }
        let nodes = spmd::merge(ranks);
        let mut printer = Printer { size, outer: BTreeSet::new(), lines };
        nodes.iter().flat_map(blocks).for_each(|block| printer.find_outer(block));
        printer.lines.extend(printer.outer.iter().map(|name| format!("let {name} = ();")));
        printer.block(&nodes, "");
        printer.lines.join("\n") + "\n"
    }

    fn notes(&self, rank: RankId, step: usize) -> BTreeSet<String> {
        let sites = self.finding.iter().flat_map(|finding| &finding.sites);
        let here =
            sites.filter(|site| site.ranks.first() == Some(rank) && site.step as usize == step);
        here.map(|site| tame(&site.label)).filter(|label| !label.is_empty()).collect()
    }
}

/// The blocks directly inside `node`.
fn blocks(node: &Node<Statement>) -> Vec<&[Node<Statement>]> {
    match node {
        Node::Line { .. } => Vec::new(),
        Node::Loop { body, .. } => vec![body],
        Node::If { arms, .. } => arms.iter().map(|(_, body)| &body[..]).collect(),
    }
}

struct Printer {
    size: u32,
    /// The variables that outlive a block in which they are set.
    outer: BTreeSet<String>,
    lines: Vec<String>,
}

impl Printer {
    fn find_outer(&mut self, block: &[Node<Statement>]) {
        let mut live = BTreeSet::new();
        for node in block {
            if let Node::Line { shape, .. } = node {
                live.retain(|name| !shape.last_uses.contains(name));
                live.extend(shape.variable.clone());
            }
            blocks(node).into_iter().for_each(|inner| self.find_outer(inner));
        }
        self.outer.extend(live);
    }

    fn number(&self, number: &Number) -> String {
        match number {
            Number::Sum(sum) => sum.to_string(),
            Number::ByRank(parts) => match &parts[..] {
                [(ranks, first), (_, second)] => {
                    format!(
                        "if {} {{ {first} }} else {{ {second} }}",
                        spmd::condition(ranks, self.size)
                    )
                }
                _ => {
                    let own = |rank| parts.iter().find(|(ranks, _)| ranks.contains(RankId(rank)));
                    let own = |rank| own(rank).map_or("0".into(), |(_, sum)| sum.to_string());
                    format!("[{}][rank]", (0..self.size).map(own).format(", "))
                }
            },
        }
    }

    fn block(&mut self, block: &[Node<Statement>], indent: &str) {
        let inner = format!("{indent}    ");
        for node in block {
            match node {
                Node::Line { shape, numbers, notes } => {
                    self.lines.extend(notes.iter().map(|note| format!("{indent}// {note}")));
                    let numbers = numbers.iter().map(|number| self.number(number));
                    let call =
                        shape.text.split(HOLE).map(String::from).interleave(numbers).join("");
                    self.lines.push(match &shape.variable {
                        Some(name) if self.outer.contains(name) => {
                            format!("{indent}{name} = {call};")
                        }
                        Some(name) => format!("{indent}let {name} = {call};"),
                        None => format!("{indent}{call};"),
                    });
                    continue;
                }
                Node::Loop { variable, count, body } => {
                    let count = match count.constant() {
                        Some(count) => count.to_string(),
                        None => format!("({})", self.number(count)),
                    };
                    self.lines.push(format!("{indent}for {variable} in 0..{count} {{"));
                    self.block(body, &inner);
                }
                Node::If { arms, otherwise } => {
                    for (arm, (ranks, body)) in arms.iter().enumerate() {
                        let test = format!("if {} ", spmd::condition(ranks, self.size));
                        let test = if *otherwise && arm + 1 == arms.len() { "" } else { &test };
                        self.lines.push(format!(
                            "{indent}{}{test}{{",
                            if arm == 0 { "" } else { "} else " }
                        ));
                        self.block(body, &inner);
                    }
                }
            }
            self.lines.push(format!("{indent}}}"));
        }
    }
}
