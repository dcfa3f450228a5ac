//! A block as lines of C, with holes for the numbers that may differ between ranks and rounds.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::script::{Arg, Block, Buffers, Failure, Op, Reaction, Variable};
use crate::spmd::{Number, condition};

/// With more variables of one name than this, they are an array.
const SEPARATE: u32 = 3;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Piece {
    Code(String),
    Number,
    /// A name with a number in it, which has at least `width` digits.
    Name {
        before: String,
        width: usize,
        after: String,
    },
}

/// The lines of a block.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Shape {
    lines: Vec<Vec<Piece>>,
    /// The line of the step's own call.
    principal: usize,
}

/// `text` as a string literal, which stays text whatever it holds.
fn literal(text: &str) -> String {
    let escape = |byte: u8| match byte {
        b'"' | b'\\' | b'?' => format!("\\{}", byte as char),
        b' '..=b'~' => (byte as char).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", text.bytes().map(escape).join(""))
}

/// `number` as C.
pub fn expression(number: &Number, size: u32) -> String {
    match number {
        // `rank` is an `int`, and a product with it must not overflow.
        Number::Sum(sum) => {
            let large = |word: &str| {
                word.parse::<i64>().is_ok_and(|n| n.unsigned_abs() >= (1 << 30) / u64::from(size))
            };
            let text = sum.to_string();
            let long = |word| {
                if large(word) && text.contains("rank") { format!("{word}L") } else { word.into() }
            };
            text.split(' ').map(long).join(" ")
        }
        Number::ByRank(parts) => {
            let ((_, last), others) =
                parts.split_last().expect("ranks differ in two ways at least");
            let value = |sum: &crate::spmd::Sum| expression(&Number::Sum(sum.clone()), size);
            let tests = others
                .iter()
                .map(|(ranks, sum)| format!("{} ? {} : ", condition(ranks, size), value(sum)));
            format!("({}{})", tests.format(""), value(last))
        }
    }
}

impl Shape {
    /// The lines with `numbers` in their holes, and the index of the step's own.
    pub fn lines(&self, numbers: &[Number], size: u32) -> (Vec<String>, usize) {
        let mut numbers = numbers.iter();
        let mut piece = |piece: &Piece| match piece {
            Piece::Code(code) => code.clone(),
            Piece::Number => expression(numbers.next().expect("each hole has a number"), size),
            Piece::Name { before, width, after } => {
                let number = numbers.next().expect("each hole has a number");
                if let Some(number) = number.constant() {
                    return literal(&format!("{before}{number:0width$}{after}"));
                }
                let width = if *width > 0 { format!("0{width}") } else { String::new() };
                let format = literal(&format!("%s%{width}lld{}", after.replace('%', "%%")));
                format!("formatted({format}, {}, {})", literal(before), expression(number, size))
            }
        };
        (
            self.lines.iter().map(|line| line.iter().map(&mut piece).join("")).collect(),
            self.principal,
        )
    }
}

/// A text around its last run of digits.
fn split_number(text: &str) -> Option<(&str, &str, &str)> {
    let end = text.rfind(|c: char| c.is_ascii_digit())? + 1;
    let start = text[..end].trim_end_matches(|c: char| c.is_ascii_digit()).len();
    (end - start < 10).then(|| (&text[..start], &text[start..end], &text[end..]))
}

/// What all ranks must spell alike: variables, and the numbers in names.
#[derive(Default)]
pub struct Names {
    /// For each type and name, how many variables there are.
    variables: BTreeMap<(String, String), u32>,
    /// For each start of a name, the width that zeros pad its number to.
    widths: BTreeMap<String, usize>,
}

impl Names {
    pub fn of<'a>(blocks: impl Iterator<Item = &'a Block>) -> Self {
        let mut names = Self::default();
        blocks.for_each(|block| names.add_block(block));
        names
    }

    fn add_block(&mut self, block: &Block) {
        for op in &block.ops {
            op.result.iter().for_each(|variable| self.add_variable(variable));
            op.args.iter().for_each(|arg| self.add(arg));
        }
        if let Reaction::Leave(closes) = &block.reaction {
            closes.iter().for_each(|close| self.add_block(close));
        }
    }

    fn add_variable(&mut self, Variable { ctype, name, slot }: &Variable) {
        let count = self.variables.entry((ctype.clone(), name.clone())).or_default();
        *count = (slot + 1).max(*count);
    }

    fn add(&mut self, arg: &Arg) {
        match arg {
            Arg::Value(variable) | Arg::Address(variable) => self.add_variable(variable),
            Arg::Array { items, .. } => items.iter().for_each(|item| self.add(item)),
            Arg::Text(text) => {
                if let Some((before, digits, _)) =
                    split_number(text).filter(|(_, d, _)| d.len() > 1 && d.starts_with('0'))
                {
                    self.widths.insert(before.into(), digits.len());
                }
            }
            _ => {}
        }
    }

    fn plain(name: &str, slot: u32) -> String {
        if slot == 0 { name.into() } else { format!("{name}{}", slot + 1) }
    }

    /// One line for each type.
    pub fn declarations(&self) -> Vec<String> {
        let declare = |((_, name), &count): (&(String, String), &u32)| match count {
            ..=SEPARATE => (0..count).map(|slot| Self::plain(name, slot)).join(", "),
            _ => format!("{name}[{count}]"),
        };
        let by_type = self.variables.iter().chunk_by(|((ctype, _), _)| ctype);
        by_type
            .into_iter()
            .map(|(ctype, all)| format!("{ctype} {};", all.map(declare).format(", ")))
            .collect()
    }

    /// The shape of `block`, and its numbers.
    pub fn statement(&self, block: &Block) -> (Shape, Vec<i64>) {
        let mut writer =
            Writer { names: self, shape: Shape::default(), numbers: Vec::new(), lasting: false };
        writer.block(block, "");
        (writer.shape, writer.numbers)
    }
}

struct Writer<'a> {
    names: &'a Names,
    shape: Shape,
    numbers: Vec<i64>,
    /// Whether the library goes on using the call's arrays.
    lasting: bool,
}

impl Writer<'_> {
    fn line(&mut self, start: &str) -> &mut Self {
        self.shape.lines.push(Vec::new());
        self.code(start)
    }

    fn piece(&mut self, piece: Piece) -> &mut Self {
        self.shape.lines.last_mut().expect("a line was begun").push(piece);
        self
    }

    fn code(&mut self, code: &str) -> &mut Self {
        self.piece(Piece::Code(code.into()))
    }

    fn number(&mut self, number: i64) -> &mut Self {
        self.numbers.push(number);
        self.piece(Piece::Number)
    }

    fn variable(&mut self, Variable { ctype, name, slot }: &Variable) -> &mut Self {
        if self.names.variables[&(ctype.clone(), name.clone())] <= SEPARATE {
            return self.code(&Names::plain(name, *slot));
        }
        self.code(name).code("[").number((*slot).into()).code("]")
    }

    fn list(&mut self, items: &[Arg]) -> &mut Self {
        for (index, item) in items.iter().enumerate() {
            self.code(if index > 0 { ", " } else { "" }).arg(item);
        }
        self
    }

    fn name(&mut self, text: &str) -> &mut Self {
        let numbered = split_number(text).and_then(|(before, digits, after)| {
            let (width, number) =
                (self.names.widths.get(before).copied().unwrap_or(0), digits.parse().ok()?);
            let piece = Piece::Name { before: before.into(), width, after: after.into() };
            (format!("{number:0width$}") == digits).then_some((piece, number))
        });
        let Some((piece, number)) = numbered else { return self.code(&literal(text)) };
        self.numbers.push(number);
        self.piece(piece)
    }

    fn arg(&mut self, arg: &Arg) -> &mut Self {
        match arg {
            Arg::Int(number) => self.number(*number),
            Arg::Constant(name) => self.code(name),
            Arg::Text(text) => self.name(text),
            Arg::Path { prefix, number: 0 } if prefix.is_empty() => self.code("argv[1]"),
            Arg::Path { prefix, number: 0 } => {
                self.code(&format!("formatted(\"{prefix}%s\", argv[1], 0)"))
            }
            Arg::Path { prefix, number } => self
                .code(&format!("formatted(\"{prefix}%s.%lld\", argv[1], "))
                .number((*number).into())
                .code(")"),
            Arg::Value(variable) => self.variable(variable),
            Arg::Address(variable) => self.code("&").variable(variable),
            Arg::Array { ctype, items } if items.is_empty() => {
                self.code(&format!("({ctype}[]){{0}}"))
            }
            Arg::Array { ctype, items } if self.lasting => {
                let bytes = format!("sizeof({ctype}[{}])", items.len());
                self.code(&format!("memcpy(filled(0, {bytes}), (({ctype}[]){{"))
                    .list(items)
                    .code(&format!("}}), {bytes})"))
            }
            Arg::Array { ctype, items } => {
                self.code(&format!("({ctype}[]){{")).list(items).code("}")
            }
            Arg::Statuses(count) => self.code(&format!("(MPI_Status[{count}]){{{{0}}}}")),
            Arg::Data { mark, count, size } => {
                self.code("filled(").number(*mark).code(", ");
                match **count {
                    Arg::Int(count) => self.number(count * *size as i64),
                    _ if *size == 1 => self.arg(count),
                    _ => self.arg(count).code(&format!(" * {size}")),
                }
                .code(")")
            }
            Arg::Message { bytes, .. } => self.code("filled(0, ").number(*bytes as i64).code(")"),
        }
    }

    fn call(&mut self, op: &Op) -> &mut Self {
        if let Some(result) = &op.result {
            self.variable(result).code(" = ");
        }
        self.code(&op.function).code("(").list(&op.args).code(")")
    }

    fn block(&mut self, block: &Block, indent: &str) {
        for (index, op) in block.ops.iter().enumerate() {
            self.lasting = block.buffers == Buffers::Keep;
            let own = index == block.principal;
            if own && indent.is_empty() {
                self.shape.principal = self.shape.lines.len();
            }
            self.line(indent);
            let (open, failed) =
                if op.failure == Failure::Mpi { ("", " != MPI_SUCCESS)") } else { ("(", ") < 0)") };
            match (&block.reaction, op.failure) {
                // The C library insists that some results be looked at.
                (Reaction::Continue, Failure::Posix) if op.result.is_none() => {
                    self.code("(void)!").call(op).code(";")
                }
                (_, Failure::Never) | (Reaction::Continue, _) => self.call(op).code(";"),
                (Reaction::Retry, _) if own => {
                    self.code("while (").code(open).call(op).code(failed).code(" {}")
                }
                (Reaction::Leave(closes), _) if own => {
                    self.code("if (").code(open).call(op).code(failed).code(" {");
                    closes.iter().for_each(|close| self.block(close, "    "));
                    self.line("    return 1;").line("}")
                }
                (_, Failure::Mpi) => self.code("MPI(").call(op).code(");"),
                _ => self.code("OK(").call(op).code(");"),
            };
            if let Some(why) = &op.comment {
                self.code(" ").code(&super::comment(why));
            }
        }
    }
}
