//! The rank program: follows scripts on a real MPI and HDF5, and logs where it is.

mod functions;
mod log;
mod machine;
#[allow(dead_code, reason = "rankcheck uses the rest")]
mod script;
mod watch;

use std::ops::ControlFlow;
use std::time::Duration;
use std::{env, fs, thread};

use mpi::traits::Communicator;

use crate::functions::Word;
use crate::log::{note, now, refuse};
use crate::machine::Machine;
use crate::script::{Block, Event, Launch, Reaction, Script};

unsafe extern "C" {
    fn stand_in_for_lustre(stripe_size: u32, stripe_count: u16);
}

fn main() {
    let launch = env::args().nth(1).and_then(|json| serde_json::from_str::<Launch>(&json).ok());
    let launch = launch.unwrap_or_else(|| refuse("this program is started by `rankcheck replay`"));
    let (rank, ranks) = if launch.serial { (0, 1) } else { start_mpi() };
    if let Some((size, count)) = launch.stripes {
        // SAFETY: it takes no pointer.
        unsafe { stand_in_for_lustre(size, count) };
    }
    log::catch_signals();
    watch::start(launch.patience);
    let node = (rank / launch.ranks_per_node.max(1)) as usize;
    for program in launch.programs {
        let folder = launch.mounts[node % launch.mounts.len()].join(program.to_string());
        if let Err(error) = env::set_current_dir(&folder) {
            refuse(format_args!("rank {rank} cannot enter {}: {error}", folder.display()));
        }
        log::open(&script::log_name(rank));
        let host = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
        note(&Event::Began { host, ranks });
        let flow = follow(rank);
        note(&Event::Finished);
        if flow.is_break() {
            break;
        }
    }
}

/// Returns this rank and the number of ranks.
fn start_mpi() -> (u32, u32) {
    let universe = mpi::initialize().unwrap_or_else(|| refuse("MPI was started twice"));
    let world = universe.world();
    // The script says when to finalize.
    std::mem::forget(universe);
    log::catch_mpi_errors();
    (world.rank() as u32, world.size() as u32)
}

/// Follows a script through all its parts. It breaks if the rank leaves after an error.
fn follow(rank: u32) -> ControlFlow<()> {
    let mut machine = Machine::default();
    for part in 0.. {
        let script = await_script(&script::script_name(rank, part));
        let mut result = None;
        for block in &script.blocks {
            result = run(&mut machine, block)?;
        }
        if !script.continues {
            break;
        }
        note(&machine.reply(script.blocks.last().and_then(|block| block.answer.as_ref()), result));
    }
    ControlFlow::Continue(())
}

fn await_script(name: &str) -> Script {
    loop {
        watch::advance();
        if let Ok(json) = fs::read(name) {
            return serde_json::from_slice(&json).unwrap_or_else(|error| refuse(error));
        }
        thread::sleep(Duration::from_millis(2));
    }
}

/// Runs a block, and returns the result of its own call if that succeeded.
fn run(machine: &mut Machine, block: &Block) -> ControlFlow<(), Option<Word>> {
    watch::advance();
    note(&Event::Entered { step: block.step, call: block.call.clone(), time: now() });
    let mut own_result = None;
    for (index, op) in block.ops.iter().enumerate() {
        let mut result = machine.perform(op);
        if let Err(complaint) = &result {
            note(&Event::Failed(format!("{}: {complaint}", op.function)));
            match &block.reaction {
                Reaction::Abort => log::abort(),
                Reaction::Retry if index == block.principal => {
                    watch::retry();
                    while result.is_err() {
                        thread::sleep(Duration::from_millis(10));
                        result = machine.perform(op);
                    }
                }
                Reaction::Leave(closes) if index == block.principal => {
                    closes.iter().for_each(|close| _ = run(machine, close));
                    return ControlFlow::Break(());
                }
                _ => {}
            }
        }
        if index == block.principal {
            own_result = result.ok();
        }
    }
    note(&Event::Left {
        time: now(),
        read: machine.settle(block.buffers),
        met: log::take_meetings(),
    });
    ControlFlow::Continue(own_result)
}
