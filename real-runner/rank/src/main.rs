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
use crate::script::{Block, Event, Launch, Op, Reaction, Script};

// From runtime.c and stripes.c. They take no pointer.
unsafe extern "C" {
    safe fn stand_in_for_lustre(stripe_size: u32, stripe_count: u16);
    safe fn end_program(detach_buffer: bool);
}

fn main() {
    let launch = env::args().nth(1).and_then(|json| serde_json::from_str::<Launch>(&json).ok());
    let launch = launch.unwrap_or_else(|| refuse("this program is started by `rankcheck replay`"));
    let (rank, ranks) = launch.serial.map_or_else(start_mpi, |rank| (rank, 1));
    log::catch_endings();
    watch::start(launch.patience);
    let node = (rank / launch.ranks_per_node.max(1)) as usize;
    for (index, program) in launch.programs.iter().enumerate() {
        let folder = launch.mounts[node % launch.mounts.len()].join(program.to_string());
        if let Err(error) = env::set_current_dir(&folder) {
            refuse(format_args!("rank {rank} cannot enter {}: {error}", folder.display()));
        }
        log::open(&script::log_name(rank));
        let host = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
        note(&Event::Began { host, ranks });
        if launch.serial.is_none() {
            log::catch_mpi_errors();
        }
        if let Some((size, count)) = launch.stripes {
            stand_in_for_lustre(size, count);
        }
        let finalizes = launch.serial.is_none() && index + 1 == launch.programs.len();
        _ = Follower { finalizes, ..Follower::default() }.follow(rank);
        note(&Event::Finished);
    }
    log::finished();
}

/// Returns this rank and the number of ranks.
fn start_mpi() -> (u32, u32) {
    let universe = mpi::initialize().unwrap_or_else(|| refuse("MPI was started twice"));
    let world = universe.world();
    // The script says when to finalize.
    std::mem::forget(universe);
    (world.rank() as u32, world.size() as u32)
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

/// Runs one program.
#[derive(Default)]
struct Follower {
    machine: Machine,
    /// Whether `MPI_Finalize` is real. Before another program it only leaves all as it was found.
    finalizes: bool,
    attached_buffer: bool,
}

impl Follower {
    /// Follows a script through all its parts. It breaks if the rank leaves after an error.
    fn follow(&mut self, rank: u32) -> ControlFlow<()> {
        for part in 0.. {
            let script = await_script(&script::script_name(rank, part));
            let mut result = None;
            for block in &script.blocks {
                result = self.run(block)?;
            }
            if !script.continues {
                break;
            }
            let answer = script.blocks.last().and_then(|block| block.answer.as_ref());
            note(&self.machine.reply(answer, result));
        }
        ControlFlow::Continue(())
    }

    fn perform(&mut self, op: &Op) -> Result<Word, String> {
        self.attached_buffer |= op.function == "attach_buffer";
        if op.function == "MPI_Finalize" && !self.finalizes {
            end_program(self.attached_buffer);
            return Ok(0);
        }
        self.machine.perform(op).map_err(|complaint| format!("{}: {complaint}", op.function))
    }

    /// Runs a block, and returns the result of its own call if that succeeded.
    fn run(&mut self, block: &Block) -> ControlFlow<(), Option<Word>> {
        watch::advance();
        note(&Event::Entered { step: block.step, call: block.call.clone(), time: now() });
        // Steering can leave a step with no call.
        let mut own_result = Some(0);
        for (index, op) in block.ops.iter().enumerate() {
            let mut result = self.perform(op);
            match (&result, &block.reaction) {
                (Ok(_), _) => {}
                (Err(complaint), Reaction::Abort) => log::abort(complaint.clone()),
                (Err(_), Reaction::Retry) if index == block.principal => {
                    watch::retry();
                    while result.is_err() {
                        thread::sleep(Duration::from_millis(10));
                        result = self.perform(op);
                    }
                }
                (Err(complaint), reaction) => {
                    note(&Event::Failed(complaint.clone()));
                    if let (Reaction::Leave(closes), true) = (reaction, index == block.principal) {
                        closes.iter().for_each(|close| _ = self.run(close));
                        return ControlFlow::Break(());
                    }
                }
            }
            if index == block.principal {
                own_result = result.ok();
            }
        }
        let (time, met) = (now(), log::take_meetings());
        note(&Event::Left { time, read: self.machine.settle(block.buffers), met });
        ControlFlow::Continue(own_result)
    }
}
