//! Can a two-phase write do without the collective that closes it?

use std::sync::Arc;

use rankcheck::model::engine::{IoResult, Rank, Steps};
use rankcheck::model::mpiio::{File, romio};
use rankcheck::model::protocols::Exchange;
use rankcheck::properties::compare::{Candidate, Comparison, Error, compare};
use rankcheck::scenario::Scenario;

/// ROMIO's exchange, less `romio::share_result`: a rank returns once its data has left.
struct NoClosingCollective;

impl Exchange for NoClosingCollective {
    fn write<'a>(
        &'a self,
        rank: &'a Rank,
        file: &'a mut File,
        plan: &'a romio::Plan,
    ) -> Steps<'a, IoResult<()>> {
        Box::pin(romio::exchange_and_write(rank, file, plan))
    }
}

/// The ranks' blocks cover the file.
const DENSE: &str = r#"let file = MPI_File_open("out.dat");
    MPI_File_set_view(file, #{ disp: 8 * rank, blocks: [[0, 8]], extent: 8 * size });
    MPI_File_write_all(file, #{ bytes: 16 });
    MPI_File_close(file);"#;

/// The ranks write their records together, and then each the header in front of its own.
const HEADERS: &str = r#"let file = MPI_File_open("out.dat", #{ hints: #{ romio_cb_write: "enable" } });
    MPI_File_write_at_all(file, #{ offset: 16 * rank + 4, bytes: 12 });
    MPI_File_write_at(file, #{ offset: 16 * rank, bytes: 4 });
    MPI_File_close(file);"#;

/// Today's protocol against the shorter one.
pub fn experiment() -> Result<Comparison, Error> {
    let mut shorter = Candidate::default();
    shorter.protocols.exchange = Arc::new(NoClosingCollective);
    let scenarios = [Scenario::new("dense", DENSE)?, Scenario::new("headers", HEADERS)?];
    compare(&Candidate::default(), &shorter, &scenarios, 2..=3)
}

fn main() -> Result<(), Error> {
    println!("{}", experiment()?);
    Ok(())
}
