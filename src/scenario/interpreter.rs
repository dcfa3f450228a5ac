//! The Rhai engine: one for each thread, with the scenario's functions and no way out to the machine.
//!
//! A script is compiled to Rhai's bytecode once on each thread, so that ranks run in parallel
//! without sharing a reference count.

use std::any::TypeId;
use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use rankcheck_model::RankId;
use rankcheck_model::call::{ANY, Handle, TABLE, UNLIMITED};
use rhai::grain::{Compiler, SharedProgram, Vm};
use rhai::packages::{
    BasicArrayPackage, BasicMapPackage, BasicMathPackage, CorePackage, LogicPackage,
    MoreStringPackage, Package,
};
use rhai::{AST, Array, Dynamic, Engine, EvalAltResult, ImmutableString, Module, Position, Scope};

use super::declarations::{Declarations, Stated};
use super::limits::{self, Allowance, Watch};
use super::outline::Outline;
use super::run::{Finished, Job, Run, Shared, Start, Stop};
use super::{ScenarioError, Script, arguments};

/// The names that every script and function can read.
pub(super) const CONSTANTS: [&str; 7] = [
    "rank",
    "size",
    "MPI_COMM_WORLD",
    "MPI_COMM_SELF",
    "MPI_ANY_SOURCE",
    "MPI_ANY_TAG",
    "H5S_UNLIMITED",
];

/// The functions that are no API call, and how each is written.
pub(super) const FUNCTIONS: [(&str, &str); 8] = [
    ("param", "param(\"name\", default)"),
    ("ranks", "ranks(count)"),
    ("profile", "profile(\"name\", ...)"),
    ("faults", "faults(count)"),
    ("expect", "expect(\"verdict or kind\")"),
    ("existing_file", "existing_file(path, #{ size: bytes, hdf5: true })"),
    ("on_error", "on_error(\"policy\")"),
    ("failed", "failed()"),
];

/// Room for the deepest script that the limits allow, whichever thread runs it.
const STACK_BYTES: usize = 64 << 20;

thread_local! {
    static INTERPRETER: Interpreter = Interpreter::new();
}

struct Interpreter {
    engine: Engine,
    state: Rc<RefCell<State>>,
    /// The script that ran last, and its bytecode.
    compiled: RefCell<Option<(Arc<Script>, SharedProgram)>>,
}

/// What the engine's functions work on.
#[derive(Default)]
struct State {
    run: Option<Run>,
    shared: Shared,
}

/// Runs ranks of one job, one after another.
pub(super) struct Session<'a> {
    vm: Vm<'a>,
    program: SharedProgram,
    state: &'a RefCell<State>,
    job: &'a Arc<Job>,
    watch: Option<Watch>,
}

fn with_interpreter<T>(work: impl FnOnce(&Interpreter) -> T) -> T {
    stacker::maybe_grow(STACK_BYTES / 2, STACK_BYTES, || INTERPRETER.with(work))
}

/// Parses `script`.
pub(super) fn outline(script: &Arc<Script>) -> Result<Outline, ScenarioError> {
    with_interpreter(|interpreter| {
        let ast = interpreter.parse(script)?;
        let outline = Outline::of(&ast);
        if let Some(position) = outline.garbled {
            let error = script.error("this string is not valid UTF-8").at(position);
            return Err(error.help("save the file as UTF-8"));
        }
        interpreter.load(script, &ast);
        Ok(outline)
    })
}

/// Gives `work` this thread's interpreter, set up for `job`.
pub(super) fn session<T>(
    job: &Arc<Job>,
    allowance: &Allowance,
    work: impl FnOnce(&mut Session) -> Result<T, ScenarioError>,
) -> Result<T, ScenarioError> {
    with_interpreter(|interpreter| {
        let script = &job.scenario.script;
        let known = interpreter.compiled.borrow().clone();
        let program = match known.filter(|(known, _)| Arc::ptr_eq(known, script)) {
            Some((_, program)) => program,
            None => interpreter.load(script, &interpreter.parse(script)?),
        };
        let (vm, watch) = (Vm::new(&interpreter.engine), Some(Watch::new(allowance.clone())));
        work(&mut Session { vm, program, state: &interpreter.state, job, watch })
    })
}

impl Session<'_> {
    pub fn run(&mut self, rank: RankId, start: Start) -> Result<Finished, ScenarioError> {
        let watch = self.watch.take().expect("each run gives the watch back");
        self.state.borrow_mut().run = Some(Run::new(self.job.clone(), rank, start, watch));
        let mut scope = Scope::new();
        let ended = self.vm.eval_with_lazy_callbacks(&mut scope, &self.program);
        let run = self.state.borrow_mut().run.take().expect("the run was put there above");
        if run.watch.has_stopped() {
            // A runaway script's values can nest so deeply that freeing them would overflow the stack.
            std::mem::forget(scope);
        }
        let (finished, watch) = run.finish(ended.map(drop), || self.last_position());
        self.watch = Some(watch);
        finished
    }

    /// Where the script was stopped. A loop's jump back has no position, so it gets the one before.
    fn last_position(&self) -> Position {
        let address = self.vm.fault_trace().first().map_or(0, |fault| fault.address);
        let mut before = (0..=address).rev().map(|address| self.program.position(address));
        before.find(|position| !position.is_none()).unwrap_or(Position::NONE)
    }
}

impl Interpreter {
    fn new() -> Self {
        let (engine, state) = (Engine::new_raw(), Rc::default());
        let mut interpreter = Self { engine, state, compiled: RefCell::default() };
        interpreter.add_language();
        interpreter.add_constants();
        interpreter.add_statements();
        for spec in TABLE {
            let arities = arguments::required(spec)..=arguments::positional(spec).len() + 1;
            interpreter.add(spec.name, arities, move |run, shared, values, position| {
                run.call(spec, values, position, shared)
            });
        }
        interpreter
    }

    fn parse(&self, script: &Script) -> Result<AST, ScenarioError> {
        if script.source.len() > limits::SOURCE_BYTES {
            let limit = limits::SOURCE_BYTES >> 20;
            return Err(script.error(format!("a scenario has at most {limit} MiB")));
        }
        let ast = self.engine.compile(&script.source).map_err(|why| script.syntax_error(&why))?;
        if ast.statements().is_empty() {
            return Err(script.error("the scenario is empty"));
        }
        Ok(ast)
    }

    fn load(&self, script: &Arc<Script>, ast: &AST) -> SharedProgram {
        let program = Compiler::new().compile(ast).into_shared();
        self.state.borrow_mut().shared.sites = Default::default();
        self.compiled.replace(Some((script.clone(), program.clone())));
        program
    }

    /// Registers a function that works on the current run, or stops it.
    fn add(
        &mut self,
        name: &str,
        arities: impl IntoIterator<Item = usize>,
        function: impl Fn(&mut Run, &mut Shared, &[&mut Dynamic], Position) -> Result<Dynamic, Stop>
        + Copy
        + 'static,
    ) {
        for arity in arities {
            let (state, types) = (self.state.clone(), vec![TypeId::of::<Dynamic>(); arity]);
            self.engine.register_raw_fn(name, types, move |context, values| {
                let State { run, shared } = &mut *state.borrow_mut();
                let run = run.as_mut().expect("functions are called only in a run");
                let position = context.call_position();
                if run.stop.is_none() {
                    match function(run, shared, values, position) {
                        Ok(value) => return Ok(value),
                        Err(stop) => run.stop = Some(stop.at(position)),
                    }
                }
                Err(EvalAltResult::ErrorTerminated(Dynamic::UNIT, position).into())
            });
        }
    }

    /// Rhai without modules, `eval`, the clock and `sleep`, and under the limits.
    fn add_language(&mut self) {
        let engine = &mut self.engine;
        CorePackage::new().register_into_engine(engine);
        LogicPackage::new().register_into_engine(engine);
        BasicMathPackage::new().register_into_engine(engine);
        BasicArrayPackage::new().register_into_engine(engine);
        BasicMapPackage::new().register_into_engine(engine);
        MoreStringPackage::new().register_into_engine(engine);
        engine.disable_symbol("eval").set_fail_on_invalid_map_property(true);
        engine.set_max_call_levels(limits::DEPTH).set_max_expr_depths(limits::DEPTH, limits::DEPTH);
        engine.register_fn("sleep", |_: i64| ()).register_fn("sleep", |_: f64| ());
        engine.register_fn("pad", |array: &mut Array, length: i64, item: Dynamic| {
            padding(length, item.is_array() || item.is_map())
                .map(|length| array.resize(length.max(array.len()), item))
        });
        engine.register_fn("pad", |text: &mut ImmutableString, length: i64, with: char| {
            pad_text(text, length, &with.to_string())
        });
        engine.register_fn("pad", pad_text).register_fn("replace", replace);
        engine.register_fn("replace", |text: &mut ImmutableString, old: char, new: &str| {
            replace(text, &old.to_string(), new)
        });

        let state = self.state.clone();
        engine.on_progress(move |_| {
            let run = &mut state.borrow_mut().run;
            let run = run.as_mut()?;
            if run.stop.is_none() {
                run.stop = run.tick().err();
            }
            run.stop.as_ref().map(|_| Dynamic::UNIT)
        });
        let state = self.state.clone();
        let print = move |text: &str| {
            let state = state.borrow();
            let run = state.run.iter().filter(|run| !run.is_probe());
            run.for_each(|run| run.job.scenario.script.print(text));
        };
        engine.on_print(print.clone()).on_debug(move |text, _, _| print(text));
    }

    fn add_constants(&mut self) {
        let mut constants = Module::new();
        constants.set_var("MPI_COMM_WORLD", Handle::WORLD).set_var("MPI_COMM_SELF", Handle::SELF);
        constants.set_var("MPI_ANY_SOURCE", i64::from(ANY)).set_var("MPI_ANY_TAG", i64::from(ANY));
        constants.set_var("H5S_UNLIMITED", UNLIMITED as i64);
        self.engine.register_global_module(constants.into());
        self.engine.register_type_with_name::<Handle>("handle");
        self.engine.register_fn("==", |a: Handle, b: Handle| a == b);
        self.engine.register_fn("!=", |a: Handle, b: Handle| a != b);

        let state = self.state.clone();
        self.engine.on_var(move |name, index, context| {
            if index > 0 || !matches!(name, "rank" | "size") || context.scope().contains(name) {
                return Ok(None);
            }
            let number = |run: &Run| if name == "rank" { run.rank.0 } else { run.job.size };
            Ok(state.borrow().run.as_ref().map(|run| Dynamic::from_int(number(run).into())))
        });
    }

    fn add_statements(&mut self) {
        type Statement = fn(&mut Declarations, &[&mut Dynamic]) -> Stated;
        let statements: [(_, _, Statement); 4] = [
            ("ranks", 1, Declarations::ranks),
            ("faults", 1, Declarations::faults),
            ("expect", 1, Declarations::expect),
            ("existing_file", 2, Declarations::existing_file),
        ];
        for (name, most, statement) in statements {
            self.add(name, 1..=most, move |run, _, values, _| {
                run.declare(name, |declared| statement(declared, values))
            });
        }
        self.add("profile", 1..=12, |run, _, values, _| {
            let verify = run.rank == RankId(0);
            run.declare("profile", |declared| declared.profile(values, verify))
        });
        self.add("param", [2], |run, _, values, _| {
            let name = values[0].as_immutable_string_ref();
            run.parameter(name.as_ref().map_or("", |name| name.as_str()), values[1])
        });
        self.add("on_error", [1], |run, _, values, _| {
            let policy = arguments::value(values[0]);
            run.on_error = policy.map_err(|why| run.error(format!("on_error: {why}")))?;
            Ok(Dynamic::UNIT)
        });
        self.add("failed", [0], |run, _, _, _| run.failed());
    }
}

/// `pad` makes its whole result in one operation, so the watch would come too late.
fn padding(length: i64, nested: bool) -> Result<usize, Box<EvalAltResult>> {
    match length {
        _ if nested => Err("`pad` takes no array or map as its item; use `push` in a loop".into()),
        ..=limits::PADDING => Ok(length.max(0) as usize),
        _ => Err(format!("`pad` makes at most {} items", limits::PADDING).into()),
    }
}

fn pad_text(text: &mut ImmutableString, length: i64, with: &str) -> Result<(), Box<EvalAltResult>> {
    let missing = padding(length, false)?.saturating_sub(text.chars().count());
    *text += with.chars().cycle().take(missing).collect::<String>();
    Ok(())
}

/// Likewise for `replace`.
fn replace(text: &mut ImmutableString, old: &str, new: &str) -> Result<(), Box<EvalAltResult>> {
    if text.matches(old).count().saturating_mul(new.len()) > limits::PADDING as usize {
        return Err(format!("`replace` puts in at most {} bytes", limits::PADDING).into());
    }
    *text = text.replace(old, new).into();
    Ok(())
}
