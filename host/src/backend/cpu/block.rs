//! Runs blocks on one operating-system thread.
//!
//! A block's threads run one after another, as plain calls. The first that waits becomes the scheduler while it
//! does, and starts the rest in coroutines. So a kernel that never waits needs none.

use std::alloc::Layout;
use std::any::TypeId;
use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering};

use corosensei::Yielder;
use ndcuda_device::arch::cpu::{
    Meeting, Position, Site, Thread, Touched, Watcher, position, set_current, set_position, set_thread_idx,
    thread_idx,
};
use ndcuda_device::arch::{Access, Scope};
use ndcuda_device::entry::Entry;

use super::scheduler::Scheduler;
use super::shared::{self, Variables};
use super::stacks::Stacks;
use super::waits::{self, Call, Divergence, Joined, Release, Wait};
use super::watch::{BlockWatch, LaunchWatch, Mistake};
use super::{GARBAGE, panic};
use crate::backend::Task;
use crate::error::{Cause, KernelFault, Result, Tuple};

/// A thread that may be waiting in a loop lets others run after so many of its rarest pauses.
const SPINS: u32 = 1024;

/// What all of a launch's blocks share.
pub struct Launch {
    entry: &'static Entry,
    grid: [u32; 3],
    block: [u32; 3],
    shared: usize,
    arguments: usize,
    pub failed: AtomicBool,
    /// Whether to fill shared memory with garbage before each block.
    simulated: bool,
    watch: Option<LaunchWatch>,
}

/// The running block, which is also the kernel's view of its running thread.
pub struct Block<'a> {
    launch: &'a Launch,
    /// The number of threads that have started.
    started: Cell<u32>,
    /// The running thread: its number, and its way back to the scheduler if it is in a coroutine.
    thread: Cell<u32>,
    yielder: Cell<*const Yielder<u32, Wait>>,
    /// The pauses of the running thread since it was last resumed.
    spins: Cell<u32>,
    watch: RefCell<Option<BlockWatch>>,
    scheduler: RefCell<Scheduler>,
    shared: RefCell<Variables>,
    /// How the block has ended, if that was not by its threads' own doing.
    outcome: RefCell<Option<Result<()>>>,
}

impl Launch {
    pub fn new(task: &Task, simulated: bool) -> Self {
        let Task { entry, grid, block, shared, .. } = *task;
        let (arguments, watch) = (task.arguments.expose_provenance(), task.watched.map(LaunchWatch::new));
        Self { entry, grid, block, shared, arguments, failed: false.into(), simulated, watch }
    }

    /// Runs the blocks with these numbers, unless another worker's block fails first.
    pub unsafe fn run(&self, blocks: Range<usize>) -> Result<()> {
        let block = Block {
            launch: self,
            started: Cell::new(0),
            thread: Cell::default(),
            yielder: Cell::new(ptr::null()),
            spins: Cell::new(0),
            watch: RefCell::default(),
            scheduler: RefCell::default(),
            shared: RefCell::default(),
            outcome: RefCell::default(),
        };
        let (mut blocks, mut stacks) = (blocks.take_while(|_| !block.has_failed()), Stacks::default());
        // The caller's own stack may be too small for a kernel.
        let mut stack = stacks.take()?;
        // SAFETY: the block outlives its time as the current thread, and every coroutine.
        let result = unsafe {
            set_current(Some(std::mem::transmute::<*const (dyn Thread + '_), *const dyn Thread>(
                &raw const block,
            )));
            let run = || panic::catch(self.entry.name, || blocks.try_for_each(|number| block.run(number)));
            let result = corosensei::on_stack(&mut stack, run);
            drop(block.scheduler.take());
            set_current(None);
            result
        };
        stacks.give_back(stack);
        // A panic after a mistake is probably its consequence.
        block.outcome.take().unwrap_or_else(|| result?)
    }
}

fn coordinates(number: usize, [width, height, _]: [u32; 3]) -> [u32; 3] {
    let (width, height) = (width as usize, height as usize);
    if number < width {
        return [number as u32, 0, 0];
    }
    [number % width, number / width % height, number / width / height].map(|index| index as u32)
}

impl Block<'_> {
    unsafe fn run(&self, number: usize) -> Result<()> {
        let launch = self.launch;
        set_position(Position {
            block: coordinates(number, launch.grid),
            block_dim: launch.block,
            grid_dim: launch.grid,
        });
        self.started.set(0);
        self.watch.replace(launch.watch.as_ref().map(|_| BlockWatch::new(number, self.threads())));
        // SAFETY: that is the memory's size, and our caller vouches for the arguments.
        unsafe {
            if launch.simulated && launch.shared > 0 {
                self.dynamic_shared().0.write_bytes(GARBAGE, launch.shared);
            }
            self.run_threads(ptr::null());
        }
        self.scheduler.borrow_mut().serve(self).map(drop)
    }

    pub fn threads(&self) -> usize {
        self.launch.block.iter().product::<u32>() as usize
    }

    pub fn has_more_threads(&self) -> bool {
        (self.started.get() as usize) < self.threads()
    }

    /// The number of the running thread.
    pub fn running(&self) -> usize {
        self.thread.get() as usize
    }

    pub fn has_failed(&self) -> bool {
        self.launch.failed.load(Ordering::Relaxed)
    }

    /// The threads whose wait is over. Every thread that has not ended is waiting.
    pub fn resolve(&self, waits: &[Option<Wait>]) -> Result<Vec<Release>, Box<KernelFault>> {
        let name = |thread| format!("thread {}", Tuple(&coordinates(thread, self.launch.block)));
        waits::resolve(waits, self.launch.watch.is_some(), name).map_err(
            |Divergence { thread, site, message }| self.blame(thread, site, message, Cause::Divergence),
        )
    }

    pub fn note_release(&self, release: &Release) {
        match (&mut *self.watch.borrow_mut(), release.joined) {
            (Some(watch), Joined::AtBarrier) => watch.clocks.barrier(),
            (Some(watch), Joined::InWarp) => {
                watch.clocks.sync_warp(release.results.iter().map(|result| result.0))
            }
            _ => {}
        }
    }

    /// Runs threads that have not started, until there are none.
    pub unsafe fn run_threads(&self, yielder: *const Yielder<u32, Wait>) {
        let [width, height, _] = self.launch.block;
        let [mut x, mut y, mut z] = coordinates(self.started.get() as usize, self.launch.block);
        let (threads, run) = (self.threads() as u32, self.launch.entry.run);
        self.yielder.set(yielder);
        // After a wait, every thread has started, so the index never falls behind.
        while self.started.get() < threads {
            self.switch_to(self.started.replace(self.started.get() + 1), [x, y, z]);
            // SAFETY: the launch's caller vouches for the arguments.
            unsafe { run(ptr::with_exposed_provenance(self.launch.arguments)) };
            x += 1;
            if x == width {
                (x, y, z) = if y + 1 < height { (0, y + 1, z) } else { (0, 0, z + 1) };
            }
        }
    }

    fn wait(&self, wait: Wait) -> u32 {
        let (thread, yielder) = (self.thread.get(), self.yielder.get());
        let index = thread_idx();
        // SAFETY: a yielder belongs to the coroutine that is making this call, and the launch's caller vouches for
        // the arguments.
        let value = unsafe {
            match yielder.as_ref() {
                Some(yielder) => yielder.suspend(wait),
                None => match self.scheduler.borrow_mut().wait(self, wait) {
                    Ok(Some(value)) => value,
                    outcome => self.abandon(outcome.map(drop)),
                },
            }
        };
        self.switch_to(thread, index);
        self.yielder.set(yielder);
        value
    }

    /// Ends the running thread, and with it the block.
    fn abandon(&self, outcome: Result<()>) -> ! {
        self.outcome.borrow_mut().get_or_insert(outcome);
        std::panic::resume_unwind(Box::new(()))
    }

    #[inline]
    fn switch_to(&self, number: u32, thread: [u32; 3]) {
        self.thread.set(number);
        self.spins.set(0);
        set_thread_idx(thread);
    }

    fn blame(&self, thread: usize, site: Site, message: String, cause: Cause) -> Box<KernelFault> {
        Box::new(KernelFault {
            kernel: self.launch.entry.name.to_owned(),
            file: site.file().to_owned(),
            line: site.line(),
            block: position().unwrap_or_default().block,
            thread: coordinates(thread, self.launch.block),
            message,
            cause,
        })
    }
}

impl Watcher for Block<'_> {
    fn access(&self, element: Touched, access: Access, site: Site, operation: &mut dyn FnMut()) {
        let thread = self.running();
        let (Some(launch), Some(watch)) = (&self.launch.watch, &mut *self.watch.borrow_mut()) else {
            return operation();
        };
        let Some(mistake) = watch.access(launch, thread, (element, access, site), operation) else { return };
        let memory = |shared| if shared { "shared memory" } else { "global memory" };
        let (message, cause) = match mistake {
            Mistake::Unwritten { shared } => {
                (format!("it reads {} that nothing has written", memory(shared)), Cause::Unwritten)
            }
            Mistake::Race { shared, other } => {
                let (file, line) = (other.site.file().to_owned(), other.site.line());
                let block = coordinates(other.moment.block, self.launch.grid);
                let thread = coordinates(other.moment.thread, self.launch.block);
                let message = format!(
                    "its {access} of {} races with the {} at {file}:{line} in block {}, thread {}",
                    memory(shared),
                    other.access,
                    Tuple(&block),
                    Tuple(&thread)
                );
                (message, Cause::Race { file, line, block, thread })
            }
        };
        self.outcome.borrow_mut().get_or_insert_with(|| Err(self.blame(thread, site, message, cause).into()));
        self.launch.failed.store(true, Ordering::Relaxed);
    }

    fn fence(&self, scope: Scope) {
        if let Some(watch) = &mut *self.watch.borrow_mut() {
            watch.clocks.fence(self.running(), scope);
        }
    }

    fn escape(&self, address: usize) {
        if let (Some(launch), Some(watch)) = (&self.launch.watch, &mut *self.watch.borrow_mut()) {
            watch.escape(launch, address);
        }
    }
}

// SAFETY: shared variables are zeroed, aligned as asked, and freed only when the worker ends.
unsafe impl Thread for Block<'_> {
    fn barrier(&self, vote: bool, site: Site) -> u32 {
        self.wait(Wait::Barrier { vote, site })
    }

    fn meet(&self, meeting: Meeting, mask: u32, value: u32, site: Site) -> u32 {
        self.wait(Wait::Warp(Call { meeting, mask, value, site }))
    }

    fn pause(&self, calls: u32) {
        self.spins.set(self.spins.get() + (SPINS >> calls.trailing_zeros()));
        if self.spins.get() >= SPINS {
            self.wait(Wait::Pause);
        }
    }

    fn watcher(&self) -> Option<&dyn Watcher> {
        self.launch.watch.as_ref().map(|_| self as _)
    }

    fn static_shared(&self, key: TypeId, layout: Layout) -> *mut u8 {
        let found =
            self.shared.borrow_mut().variable(key, layout, self.launch.entry.name, self.launch.shared);
        found.unwrap_or_else(|error| self.abandon(Err(error)))
    }

    fn dynamic_shared(&self) -> (*mut u8, usize) {
        (shared::dynamic(), self.launch.shared)
    }
}
