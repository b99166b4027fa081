//! The simulator's checks of a kernel's accesses: for races, and for reads of unwritten memory.

use std::collections::{HashMap, HashSet};

use ndcuda_device::arch::cpu::{Site, Touched};
use ndcuda_device::arch::{Access, global};
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::clock::{Clocks, Moment, Past};
use crate::backend::Region;

/// Accesses are filed by words of this many bytes.
const WORD: usize = 8;

/// The unordered accesses of one kind that are remembered for the same bytes: the first few and the
/// latest. One is enough to report a race, and all would make a broadcast quadratic.
const WITNESSES: usize = 4;

/// What is wrong with an access.
pub enum Mistake {
    Race { shared: bool, other: Record },
    Unwritten { shared: bool },
}

/// An access that a later one could race with.
#[derive(Clone, Copy)]
pub struct Record {
    pub moment: Moment,
    pub access: Access,
    pub site: Site,
    /// A bit for each byte of the word.
    bytes: u8,
}

/// What a launch has done to its arrays.
pub struct LaunchWatch {
    regions: Vec<Region>,
    history: Mutex<History>,
}

/// What a block has done.
pub struct BlockWatch {
    pub clocks: Clocks,
    shared: History,
    /// For each word of shared memory, a bit for each byte that has been written.
    written: HashMap<usize, u8>,
    /// Whether a raw pointer may have written more.
    shared_escaped: bool,
}

#[derive(Default)]
struct History {
    words: HashMap<usize, SmallVec<Record, 1>>,
    /// What atomic writes have left at an address: for one block, or for any.
    signals: HashMap<(usize, Option<usize>), Past>,
    /// The allocations into which raw pointers have been taken.
    escaped: HashSet<usize>,
}

impl LaunchWatch {
    pub fn new(regions: &[Region]) -> Self {
        Self { regions: regions.to_vec(), history: Mutex::default() }
    }

    fn region(&self, address: usize) -> Option<&Region> {
        let holding = self.regions.iter().filter(|region| address.wrapping_sub(region.start) < region.size);
        holding.max_by_key(|region| region.writable)
    }
}

impl BlockWatch {
    pub fn new(block: usize, threads: usize) -> Self {
        Self {
            clocks: Clocks::new(block, threads),
            shared: History::default(),
            written: HashMap::new(),
            shared_escaped: false,
        }
    }

    /// Checks an access by `thread`, and does `operation` in the same step.
    pub fn access(
        &mut self,
        launch: &LaunchWatch,
        thread: usize,
        (element, access, site): (Touched, Access, Site),
        operation: &mut dyn FnMut(),
    ) -> Option<Mistake> {
        let region = launch.region(element.address);
        let (shared, mut global_history) = (region.is_none(), launch.history.lock());
        operation();

        let (reads, writes) = (!matches!(access, Access::Write | Access::AtomicWrite), writes(access));
        let unwritten = match region {
            // SAFETY: the element's shadow is one allocation's length on.
            Some(region) => unsafe { visit_shadow(element, element.address + region.size, reads, writes) },
            None => self.visit_shared(element, reads && !self.shared_escaped, writes),
        };
        let history = if shared { &mut self.shared } else { &mut *global_history };
        let record = Record { moment: self.clocks.now(thread), access, site, bytes: 0 };
        let race = match region {
            Some(Region { writable: false, .. }) => None,
            _ => history.note(&mut self.clocks, element, record),
        };
        race.map(|other| Mistake::Race { shared, other })
            .or(unwritten.then_some(Mistake::Unwritten { shared }))
    }

    /// Takes the array at `address`, or all of shared memory, to be written from now on.
    pub fn escape(&mut self, launch: &LaunchWatch, address: usize) {
        match launch.region(address) {
            Some(&Region { start, size, writable: true }) => {
                let mut history = launch.history.lock();
                if history.escaped.insert(start) {
                    // SAFETY: the allocation is followed by its shadow, which is written only under the lock.
                    unsafe { global::<u8>((start + size) as u64).write_bytes(0, size) };
                }
            }
            Some(_) => {}
            None => self.shared_escaped = true,
        }
    }

    /// As [`visit_shadow`], for shared memory.
    fn visit_shared(&mut self, element: Touched, reads: bool, writes: bool) -> bool {
        let addresses = element.address..element.address + element.size;
        let is_written =
            |at: usize| self.written.get(&(at / WORD)).is_some_and(|bytes| bytes >> (at % WORD) & 1 == 1);
        let unwritten =
            reads && has_unwritten(element, addresses.map(|at| u8::from(!is_written(at))).collect());
        for (word, bytes) in words(element).filter(|_| writes) {
            *self.written.entry(word).or_default() |= bytes;
        }
        unwritten
    }
}

/// Whether an access reads unwritten bytes. Those that it writes become written.
unsafe fn visit_shadow(element: Touched, shadow: usize, reads: bool, writes: bool) -> bool {
    let shadow = global::<u8>(shadow as u64);
    // SAFETY: the caller vouches for the shadow, which only this launch writes, under a lock.
    unsafe {
        let unwritten =
            reads && has_unwritten(element, std::slice::from_raw_parts(shadow, element.size).into());
        if writes {
            shadow.write_bytes(0, element.size);
        }
        unwritten
    }
}

/// Whether any byte of an element's fields has a shadow that is not 0.
fn has_unwritten(element: Touched, mut shadow: SmallVec<u8, 16>) -> bool {
    // SAFETY: the shadow is as long as the element.
    unsafe { (element.zero_padding)(shadow.as_mut_ptr()) };
    shadow.iter().any(|&byte| byte != 0)
}

/// The words that an element lies in, each with a bit for each of its bytes.
fn words(Touched { address, size, .. }: Touched) -> impl Iterator<Item = (usize, u8)> {
    (address / WORD..(address + size).div_ceil(WORD)).map(move |word| {
        let below = |at: usize| (1u16 << at.saturating_sub(word * WORD).min(WORD)) - 1;
        (word, (below(address + size) & !below(address)) as u8)
    })
}

fn writes(access: Access) -> bool {
    !matches!(access, Access::Read | Access::AtomicRead)
}

fn is_atomic(access: Access) -> bool {
    !matches!(access, Access::Read | Access::Write)
}

impl History {
    /// Remembers an access, and returns one that it races with.
    fn note(&mut self, clocks: &mut Clocks, element: Touched, record: Record) -> Option<Record> {
        let (Moment { block, thread, .. }, access) = (record.moment, record.access);
        for (word, bytes) in words(element) {
            let records = self.words.entry(word).or_default();
            let conflicts = |other: &&Record| {
                other.bytes & bytes != 0
                    && (writes(access) || writes(other.access))
                    && !(is_atomic(access) && is_atomic(other.access))
            };
            if let Some(&other) =
                records.iter().filter(conflicts).find(|other| !clocks.follows(thread, &other.moment))
            {
                return Some(other);
            }
            // Whatever would race with one of these races with the new access too.
            records.retain(|other| {
                let weaker = access == Access::Write || access == other.access;
                !(weaker && other.bytes & !bytes == 0 && clocks.follows(thread, &other.moment))
            });
            let mut alike = records.iter_mut().filter(|other| (other.access, other.bytes) == (access, bytes));
            match alike.nth(WITNESSES - 1) {
                Some(latest) => *latest = Record { bytes, ..record },
                None => records.push(Record { bytes, ..record }),
            }
        }

        for (scope, audience) in [Some(block), None].into_iter().enumerate().filter(|_| is_atomic(access)) {
            let key = (element.address, audience);
            if let Some(past) = self.signals.get(&key).filter(|_| access != Access::AtomicWrite) {
                clocks.offer(thread, scope, past);
            }
            let released = &clocks.released(thread)[scope];
            if writes(access) && !released.is_empty() {
                self.signals.entry(key).or_default().join(released);
            }
        }
        None
    }
}
