//! The collector's end of the ring.

use alloc::vec::Vec;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::encoding;
use crate::event::Event;
use crate::region::{PATIENCE_CYCLES, Region, cycles};
use crate::ring::cells_for;

/// Shorter than the producers' patience, so that one of them dying mid-write
/// costs the others nothing.
const WAIT_FOR_WRITER: u64 = PATIENCE_CYCLES / 2;

/// Cells are handed back in batches, since every producer reads the tail.
const RELEASE_EVERY: u64 = 256;

#[derive(Debug, PartialEq, Eq)]
#[expect(
    clippy::large_enum_variant,
    reason = "nearly each is an event, and none is stored"
)]
pub enum Next<'a> {
    Event(Event<'a>),
    /// An unfinished or damaged record was passed over, and counted as lost.
    Skipped,
    Empty,
}

/// Keeps its place in private memory, where no producer can move it.
#[derive(Default)]
pub struct Reader {
    position: u64,
    released: u64,
    /// Since when the cells before this head have been reserved.
    gap: Option<(u64, u64)>,
    impatient: bool,
    skipped: u64,
    record: Vec<u8>,
}

impl Reader {
    pub fn next(&mut self, region: &Region) -> Next<'_> {
        if self.position.wrapping_sub(self.released) >= RELEASE_EVERY {
            self.release(region);
        }
        let ring = &region.ring;
        let Some(stamp) = ring.stamp_at(self.position) else {
            self.release(region);
            return self.cross_gap(region);
        };
        let intact = ring.copy(self.position, stamp, &mut self.record);
        self.position = self.position.wrapping_add(cells_for(stamp.words));
        match encoding::decode(&self.record) {
            Some(event) if intact => Next::Event(event),
            _ => {
                self.skipped += 1;
                Next::Skipped
            }
        }
    }

    /// Tells waiting producers that all events read so far have been written out.
    pub fn acknowledge(&mut self, region: &Region) {
        self.release(region);
        region.written.0.store(self.position, Release);
    }

    /// For the last pass: unfinished records are skipped at once.
    pub fn stop_waiting(&mut self) {
        self.impatient = true;
    }

    /// Events that found the ring full, were left unfinished or were damaged.
    pub fn lost(&self, region: &Region) -> u64 {
        self.skipped.saturating_add(region.lost.load(Relaxed))
    }

    fn release(&mut self, region: &Region) {
        self.released = self.position;
        region.ring.tail.0.store(self.position, Release);
    }

    fn cross_gap(&mut self, region: &Region) -> Next<'static> {
        let ring = &region.ring;
        let head = ring.head.0.load(Acquire);
        let ahead = |end: u64| (1..=ring.capacity()).contains(&end.wrapping_sub(self.position));
        if head == self.position {
            return Next::Empty;
        }
        if !ahead(head) {
            // No producer puts the head there. Put it back, or the ring stays shut.
            ring.head.0.store(self.position, Release);
            self.skipped += 1;
            return Next::Skipped;
        }
        let (since, end) = match self.gap {
            Some(gap) if ahead(gap.1) => gap,
            _ => *self.gap.insert((cycles(), head)),
        };
        if !self.impatient && cycles().abs_diff(since) < WAIT_FOR_WRITER {
            return Next::Empty;
        }
        let start = self.position;
        while self.position != end && ring.stamp_at(self.position).is_none() {
            self.position = self.position.wrapping_add(1);
        }
        if self.position == start {
            return Next::Empty;
        }
        self.skipped += 1;
        Next::Skipped
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const EVENT: Event<'_> = Event::PointFired {
        state: 1,
        object: b"",
    };

    fn read_all(reader: &mut Reader, region: &Region) -> usize {
        let mut events = 0;
        loop {
            match reader.next(region) {
                Next::Event(_) => events += 1,
                Next::Skipped => {}
                Next::Empty => return events,
            }
        }
    }

    #[test]
    fn a_dead_producer_is_waited_for_and_then_skipped() {
        let (region, mut reader) = (Region::leaked(), Reader::default());
        region.ring.reserve(3).unwrap();
        region.post(&EVENT).unwrap();
        assert_eq!(reader.next(region), Next::Empty);
        let start = cycles();
        while cycles().abs_diff(start) <= WAIT_FOR_WRITER {
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
        assert_eq!(reader.next(region), Next::Skipped);
        assert_eq!(reader.next(region), Next::Event(EVENT));
        assert_eq!(reader.lost(region), 1);
    }

    #[test]
    fn a_slow_producer_keeps_its_place() {
        let (region, mut reader) = (Region::leaked(), Reader::default());
        let start = region.ring.reserve(1).unwrap();
        region.post(&EVENT).unwrap();
        assert_eq!(reader.next(region), Next::Empty);
        region.ring.fill(start, 1, &Event::Settle);
        assert_eq!(reader.next(region), Next::Event(Event::Settle));
        assert_eq!(reader.next(region), Next::Event(EVENT));
        assert_eq!(reader.lost(region), 0);
    }

    #[test]
    fn a_producer_that_wakes_a_lap_late_costs_one_event() {
        let (region, mut reader) = (Region::leaked(), Reader::default());
        reader.stop_waiting();
        let start = region.ring.reserve(1).unwrap();
        assert_eq!(read_all(&mut reader, region), 0);
        while region.ring.push(&EVENT).is_some() {}
        region.ring.fill(start, 1, &Event::Settle);
        assert_eq!(
            read_all(&mut reader, region),
            region.ring.capacity() as usize - 1
        );
        assert_eq!(reader.lost(region), 2);
    }

    #[test]
    fn a_wild_head_is_put_back() {
        let (region, mut reader) = (Region::leaked(), Reader::default());
        region.ring.head.0.store(1 << 60, Relaxed);
        assert_eq!(region.post(&EVENT), None);
        assert_eq!(reader.next(region), Next::Skipped);
        region.post(&EVENT).unwrap();
        assert_eq!(reader.next(region), Next::Event(EVENT));
    }
}
