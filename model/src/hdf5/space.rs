//! File space: the end of allocation and the two block aggregators (`H5MFaggr.c`). Nothing is given back.

/// What space is for. Each has an aggregator.
#[derive(Clone, Copy)]
pub(super) enum Usage {
    Metadata,
    Raw,
}

const BLOCK: u64 = 2048;

#[derive(Clone, Copy, Default)]
struct Aggregator {
    next: u64,
    left: u64,
    total: u64,
}

#[derive(Clone, Default)]
pub(super) struct Space {
    /// The end of allocation.
    pub eoa: u64,
    /// Whether the real library may have space to give back.
    pub freed: bool,
    aggregators: [Aggregator; 2],
}

impl Space {
    /// `H5MF__aggr_alloc`.
    pub fn allocate(&mut self, usage: Usage, size: u64) -> u64 {
        let (mine, other) = (usage as usize, 1 - usage as usize);
        if size > self.aggregators[mine].left {
            let (at_end, grown) = (self.is_at_end(mine), size.max(BLOCK));
            if !at_end && self.aggregators[other].total - self.aggregators[other].left >= BLOCK {
                self.release(other);
            }
            let end = self.eoa;
            self.eoa = end.saturating_add(grown).min(u64::MAX / 4);
            let aggregator = &mut self.aggregators[mine];
            if at_end {
                aggregator.left += grown;
                aggregator.total = aggregator.total.saturating_add(grown);
            } else if size >= BLOCK {
                return end;
            } else {
                *aggregator = Aggregator { next: end, left: BLOCK, total: BLOCK };
            }
        }
        let aggregator = &mut self.aggregators[mine];
        let address = aggregator.next;
        aggregator.left -= size;
        aggregator.next = (address + size).min(u64::MAX / 4);
        address
    }

    fn is_at_end(&self, index: usize) -> bool {
        let aggregator = self.aggregators[index];
        aggregator.total > 0 && aggregator.next + aggregator.left == self.eoa
    }

    fn release(&mut self, index: usize) {
        if self.is_at_end(index) {
            self.eoa = std::mem::take(&mut self.aggregators[index]).next;
        }
    }

    /// `H5MF_free_aggrs`, at every flush.
    pub fn free_aggregators(&mut self) {
        [0, 1, 0].into_iter().for_each(|index| self.release(index));
        self.aggregators = Default::default();
    }
}
