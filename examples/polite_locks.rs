//! A lock that never waits cannot deadlock. Does it always get through?

use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use rankcheck::model::call::LockKind;
use rankcheck::model::engine::{Rank, Steps};
use rankcheck::model::fs::Descriptor;
use rankcheck::model::mpiio::romio;
use rankcheck::model::protocols::Locking;
use rankcheck::properties::compare::{Candidate, Comparison, Error, compare};
use rankcheck::scenario::Scenario;

const STRIPE: u64 = 16;

/// Locks one stripe at a time. If one is taken, it gives all back and starts again.
struct Polite {
    /// Each rank starts at another stripe, to spread the load over the servers.
    staggered: bool,
}

impl Locking for Polite {
    fn lock<'a>(
        &'a self,
        rank: &'a Rank,
        file: &'a mut Descriptor,
        kind: LockKind,
        range: Range<u64>,
    ) -> Steps<'a, ()> {
        let stripes = range.start / STRIPE..range.end.div_ceil(STRIPE);
        let whole = stripes.start * STRIPE..stripes.end * STRIPE;
        if kind == LockKind::Unlock {
            return Box::pin(romio::set_lock(rank, file, kind, whole));
        }
        let mut order: Vec<u64> = stripes.collect();
        if self.staggered {
            let first = rank.id().index() % order.len();
            order.rotate_left(first);
        }
        // One turn passes nothing to the next, so the loop's state is `()`.
        Box::pin(rank.retry((), async move |()| {
            for stripe in &order {
                let bytes = stripe * STRIPE..(stripe + 1) * STRIPE;
                if file.lock(rank, kind, bytes, false).await.is_err() {
                    romio::set_lock(rank, file, LockKind::Unlock, whole.clone()).await;
                    return ControlFlow::Continue(());
                }
            }
            ControlFlow::Break(())
        }))
    }
}

/// Each rank sieves across both stripes.
const SIEVING: &str = r#"let file = MPI_File_open("out.dat");
    MPI_File_set_view(file, #{ disp: 4 * rank, blocks: [[0, 4]], extent: 16 });
    MPI_File_write(file, #{ bytes: 8 });
    MPI_File_close(file);"#;

/// The staggered order against one order for all.
pub fn experiment() -> Result<Comparison, Error> {
    let [staggered, ascending] = [true, false].map(|staggered| {
        let mut candidate = Candidate::default();
        candidate.protocols.locking = Arc::new(Polite { staggered });
        candidate
    });
    compare(&staggered, &ascending, &[Scenario::new("sieving", SIEVING)?], [2])
}

fn main() -> Result<(), Error> {
    println!("{}", experiment()?);
    Ok(())
}
