//! Decides which of a block's waiting threads can go on, and with what result.

use ndcuda_device::arch::cpu::{Meeting, Site};

/// Why a thread has stopped.
#[derive(Clone, Copy)]
pub enum Wait {
    Barrier { vote: bool, site: Site },
    Warp(Call),
    Pause,
}

/// One lane's part in a warp operation.
#[derive(Clone, Copy)]
pub struct Call {
    pub meeting: Meeting,
    pub mask: u32,
    pub value: u32,
    pub site: Site,
}

/// Threads that can go on, each with its result.
pub struct Release {
    pub results: Vec<(usize, u32)>,
    /// Whether they now see each other's writes, and if so whether by a barrier.
    pub joined: Joined,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Joined {
    Not,
    InWarp,
    AtBarrier,
}

/// A barrier or warp operation that not all its threads reach.
pub struct Divergence {
    pub thread: usize,
    pub site: Site,
    pub message: String,
}

/// `waits` has an entry for each thread of the block: `None` if it has ended. Unless `strict`, only what
/// would hang a GPU is an error. `name` describes a thread.
pub fn resolve(
    waits: &[Option<Wait>],
    strict: bool,
    name: impl Fn(usize) -> String,
) -> Result<Vec<Release>, Divergence> {
    let (mut releases, mut stuck) = (Vec::new(), None);
    for (first, warp) in (0..).step_by(32).zip(waits.chunks(32)) {
        let mut handled = 0;
        for (lane, &wait) in warp.iter().enumerate() {
            let call = match wait {
                Some(Wait::Warp(call)) if handled >> lane & 1 == 0 => call,
                Some(Wait::Pause) => {
                    releases.push(Release { results: vec![(first + lane, 0)], joined: Joined::Not });
                    continue;
                }
                _ => continue,
            };
            let blame = |message| Divergence { thread: first + lane, site: call.site, message };
            let here = lanes(warp, |wait| matches!(wait, Some(Wait::Warp(other)) if call.is_with(other)));
            let wanted = if call.meeting == Meeting::Roll { here } else { call.mask };
            let (ended, elsewhere) = (lanes(warp, Option::is_none), lanes(warp, Option::is_some) & !here);
            let lowest = |lanes: u32| name(first + lanes.trailing_zeros() as usize);
            handled |= here;
            if strict && here & !wanted != 0 {
                return Err(blame(format!(
                    "the mask {wanted:#010x} leaves out {}, which uses it",
                    lowest(here & !wanted)
                )));
            } else if strict && ended & wanted != 0 {
                let absent = lowest(ended & wanted);
                return Err(blame(format!(
                    "{absent} is in this warp operation's mask, but ended without reaching it"
                )));
            } else if elsewhere & wanted != 0 {
                let absent = || lowest(elsewhere & wanted);
                stuck = stuck.or_else(|| {
                    Some(blame(format!("{} is in this warp operation's mask, but waits elsewhere", absent())))
                });
                continue;
            }
            let results =
                members(warp, here).map(|(lane, own)| (first + lane, own.result(warp, here))).collect();
            let joined = if call.meeting == Meeting::Sync { Joined::InWarp } else { Joined::Not };
            releases.push(Release { results, joined });
        }
    }
    if !releases.is_empty() {
        return Ok(releases);
    }
    stuck.map_or_else(|| barrier(waits, strict, name).map(|release| vec![release]), Err)
}

/// Every thread that has not ended is at a barrier.
fn barrier(
    waits: &[Option<Wait>],
    strict: bool,
    name: impl Fn(usize) -> String,
) -> Result<Release, Divergence> {
    let arrivals = || {
        waits.iter().enumerate().filter_map(|(thread, wait)| match *wait {
            Some(Wait::Barrier { vote, site }) => Some((thread, vote, site)),
            _ => None,
        })
    };
    if let Some((thread, _, site)) = arrivals().next().filter(|_| strict) {
        let ended = waits
            .iter()
            .position(Option::is_none)
            .map(|other| format!("{} ended without reaching this barrier", name(other)));
        let astray = arrivals().find(|&(.., other)| other != site).map(|(other, _, site)| {
            format!("{} waits at another barrier, at {}:{}", name(other), site.file(), site.line())
        });
        if let Some(message) = astray.or(ended) {
            return Err(Divergence { thread, site, message });
        }
    }
    let votes = arrivals().filter(|&(_, vote, _)| vote).count() as u32;
    Ok(Release {
        results: arrivals().map(|(thread, ..)| (thread, votes)).collect(),
        joined: Joined::AtBarrier,
    })
}

fn lanes(warp: &[Option<Wait>], test: impl Fn(&Option<Wait>) -> bool) -> u32 {
    warp.iter().rev().fold(0, |lanes, wait| lanes << 1 | u32::from(test(wait)))
}

fn members(warp: &[Option<Wait>], lanes: u32) -> impl Iterator<Item = (usize, &Call)> {
    warp.iter().enumerate().filter_map(move |(lane, wait)| match wait {
        Some(Wait::Warp(call)) if lanes >> lane & 1 == 1 => Some((lane, call)),
        _ => None,
    })
}

impl Call {
    fn is_with(&self, other: &Self) -> bool {
        match (self.meeting, other.meeting) {
            (Meeting::Roll, Meeting::Roll) => self.site == other.site,
            (Meeting::Shuffle(_), Meeting::Shuffle(_)) => self.mask == other.mask,
            (mine, theirs) => mine == theirs && self.mask == other.mask,
        }
    }

    fn result(&self, warp: &[Option<Wait>], here: u32) -> u32 {
        let those = |test: &dyn Fn(u32) -> bool| {
            here & lanes(warp, |wait| matches!(wait, Some(Wait::Warp(call)) if test(call.value)))
        };
        match self.meeting {
            Meeting::Shuffle(lane) => match warp.get(lane as usize) {
                Some(Some(Wait::Warp(source))) if here >> lane & 1 == 1 => source.value,
                _ => u32::from_ne_bytes([super::GARBAGE; 4]),
            },
            Meeting::Ballot => those(&|value| value != 0),
            Meeting::Match => those(&|value| value == self.value),
            Meeting::Sync | Meeting::Roll => here,
        }
    }
}
