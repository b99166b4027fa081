//! Commands that are kept, to be run as a graph.

use std::cell::{Cell, RefCell};
use std::mem::MaybeUninit;
use std::ops::Range;

use super::submit::Use;
use crate::backend::{Command, Task};
use crate::device::{Device, State};

thread_local! {
    /// The device whose graph this thread is replaying.
    static REPLAYING: Cell<Option<&'static State>> = const { Cell::new(None) };
    static RECORDING: RefCell<Recording> = RefCell::default();
}

#[derive(Default)]
pub struct Recording {
    commands: Vec<Saved>,
    /// The launches' argument blocks, one after another.
    arguments: Vec<MaybeUninit<u8>>,
    /// Their constants.
    constants: Vec<Range<usize>>,
    /// The operations' uses, and where each operation's end.
    uses: Vec<Use>,
    ends: Vec<usize>,
}

// SAFETY: the only pointers are the null ones of `Saved::command`.
unsafe impl Send for Recording {}
// SAFETY: as above.
unsafe impl Sync for Recording {}

struct Saved {
    /// A launch here has no arguments or constants.
    command: Command<'static>,
    arguments: Range<usize>,
    constants: Range<usize>,
}

#[inline]
pub fn is_replaying(device: &Device) -> bool {
    REPLAYING.get().is_some_and(|state| std::ptr::eq(state, device.state()))
}

pub fn is_replaying_any() -> bool {
    REPLAYING.get().is_some()
}

/// Calls `work`, and keeps in `recording` what it asks of `device`.
pub fn record<R>(device: &Device, recording: &mut Recording, work: impl FnOnce() -> R) -> R {
    let exchange =
        |recording: &mut Recording| RECORDING.with_borrow_mut(|current| std::mem::swap(current, recording));
    recording.clear();
    exchange(recording);
    REPLAYING.set(Some(device.state()));
    let _finish = scopeguard::guard(recording, |recording| {
        REPLAYING.set(None);
        exchange(recording);
    });
    work()
}

/// Calls `work` as if no graph were being replayed.
pub fn outside_replay<R>(work: impl FnOnce() -> R) -> R {
    let _resume = scopeguard::guard(REPLAYING.take(), |replaying| REPLAYING.set(replaying));
    work()
}

/// Adds an operation to this thread's recording.
pub fn with_step<R>(uses: &[Use], work: impl FnOnce(&mut Recording) -> R) -> R {
    RECORDING.with_borrow_mut(|recording| {
        recording.uses.extend_from_slice(uses);
        recording.ends.push(recording.uses.len());
        work(recording)
    })
}

impl Recording {
    fn clear(&mut self) {
        self.release();
        self.commands.clear();
        self.arguments.clear();
        self.constants.clear();
    }

    /// Lets go of the memory, the last first, so that the same temporaries get the same addresses next time.
    pub fn release(&mut self) {
        self.uses.drain(..).rev().for_each(drop);
        self.ends.clear();
    }

    /// A launch's arguments must be what its entry takes.
    pub unsafe fn push(&mut self, command: &Command) {
        let (arguments, constants) = (self.arguments.len(), self.constants.len());
        let command = match *command {
            Command::Launch(ref task) => {
                // SAFETY: passed on to the caller.
                let block =
                    unsafe { std::slice::from_raw_parts(task.arguments.cast(), task.entry.block_size) };
                self.arguments.extend_from_slice(block);
                self.constants.extend_from_slice(task.constants);
                let Task { entry, grid, block, shared, registers, together, .. } = *task;
                Command::Launch(Task {
                    entry,
                    grid,
                    block,
                    shared,
                    registers,
                    together,
                    arguments: std::ptr::null(),
                    constants: &[],
                    watched: None,
                })
            }
            Command::Copy { to, from, size } => Command::Copy { to, from, size },
            Command::Zero { address, size } => Command::Zero { address, size },
        };
        let (arguments, constants) = (arguments..self.arguments.len(), constants..self.constants.len());
        self.commands.push(Saved { command, arguments, constants });
    }

    pub fn len(&self) -> usize {
        self.commands.len()
    }

    pub fn command(&self, position: usize) -> Command<'_> {
        let Saved { command, arguments, constants } = &self.commands[position];
        let mut command: Command = command.clone();
        if let Command::Launch(task) = &mut command {
            task.arguments = self.arguments[arguments.clone()].as_ptr().cast();
            task.constants = &self.constants[constants.clone()];
        }
        command
    }

    pub fn steps(&self) -> impl Iterator<Item = &[Use]> + Clone {
        [0].iter().chain(&self.ends).zip(&self.ends).map(|(&start, &end)| &self.uses[start..end])
    }

    /// The positions at which this differs from `before`; `None` if a graph of that cannot be updated.
    pub fn changes(&self, before: &Self) -> Option<Vec<usize>> {
        let mut changes = (self.len() == before.len()).then(Vec::new)?;
        for position in 0..self.len() {
            let same = match (self.command(position), before.command(position)) {
                (Command::Launch(new), Command::Launch(old))
                    if std::ptr::eq(new.entry, old.entry) && new.is_cooperative() == old.is_cooperative() =>
                {
                    // SAFETY: both blocks are that long. C, unlike Rust, may compare their padding.
                    let order = unsafe {
                        libc::memcmp(new.arguments.cast(), old.arguments.cast(), new.entry.block_size)
                    };
                    (order, new.grid, new.block, new.shared) == (0, old.grid, old.block, old.shared)
                }
                (Command::Copy { to, from, size }, Command::Copy { to: a, from: b, size: c }) => {
                    (to, from, size) == (a, b, c)
                }
                (Command::Zero { address, size }, Command::Zero { address: a, size: b }) => {
                    (address, size) == (a, b)
                }
                _ => return None,
            };
            changes.extend((!same).then_some(position));
        }
        Some(changes)
    }
}
