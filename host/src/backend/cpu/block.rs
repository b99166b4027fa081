//! Runs blocks on one operating-system thread.
//!
//! A block's threads run one after another, as plain calls. The first that waits becomes the scheduler while it
//! does, and starts the rest in coroutines. So a kernel that never waits needs none.

use std::alloc::{self, Layout};
use std::any::TypeId;
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::ops::Range;
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering};

use corosensei::Yielder;
use ndcuda_device::arch::cpu::{Meeting, Position, Site, Thread, Touched, Watcher, set_current};
use ndcuda_device::arch::{Access, Scope};
use ndcuda_device::entry::Entry;
use ndcuda_device::vector::Vector;

use super::scheduler::Scheduler;
use super::stacks::Stacks;
use super::waits::{self, Call, Divergence, Joined, Release, Wait};
use super::watch::{BlockWatch, LaunchWatch, Mistake};
use super::{GARBAGE, MAX_SHARED, panic};
use crate::backend::Task;
use crate::error::{Cause, KernelFault, Result, Tuple};

/// A thread that may be waiting in a loop lets others run after so many turns.
const SPINS: u32 = 16;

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
    index: Cell<[u32; 3]>,
    /// The number of threads that have started.
    started: Cell<u32>,
    /// The running thread: its number, its index, and its way back to the scheduler if it is in a coroutine.
    thread: Cell<(u32, [u32; 3])>,
    yielder: Cell<*const Yielder<u32, Wait>>,
    /// The pauses of the running thread since it was last resumed.
    spins: Cell<u32>,
    watch: RefCell<Option<BlockWatch>>,
    scheduler: RefCell<Scheduler>,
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
            index: Cell::default(),
            started: Cell::new(0),
            thread: Cell::default(),
            yielder: Cell::new(ptr::null()),
            spins: Cell::new(0),
            watch: RefCell::default(),
            scheduler: RefCell::default(),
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
    [number % width, number / width % height, number / width / height].map(|index| index as u32)
}

impl Block<'_> {
    unsafe fn run(&self, number: usize) -> Result<()> {
        let launch = self.launch;
        self.index.set(coordinates(number, launch.grid));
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
        self.thread.get().0 as usize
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
        let mut index = coordinates(self.started.get() as usize, self.launch.block);
        self.yielder.set(yielder);
        // After a wait, every thread has started, so `index` never falls behind.
        while self.has_more_threads() {
            self.thread.set((self.started.replace(self.started.get() + 1), index));
            self.spins.set(0);
            // SAFETY: the launch's caller vouches for the arguments.
            unsafe { (self.launch.entry.run)(ptr::with_exposed_provenance(self.launch.arguments)) };
            index = match index {
                [x, y, z] if x + 1 < width => [x + 1, y, z],
                [_, y, z] if y + 1 < height => [0, y + 1, z],
                [_, _, z] => [0, 0, z + 1],
            };
        }
    }

    fn wait(&self, wait: Wait) -> u32 {
        let (thread, yielder) = (self.thread.get(), self.yielder.get());
        // SAFETY: a yielder belongs to the coroutine that is making this call, and the launch's caller vouches for
        // the arguments.
        let value = unsafe {
            match yielder.as_ref() {
                Some(yielder) => yielder.suspend(wait),
                None => match self.scheduler.borrow_mut().wait(self, wait) {
                    Ok(Some(value)) => value,
                    outcome => {
                        self.outcome.borrow_mut().get_or_insert(outcome.map(drop));
                        std::panic::resume_unwind(Box::new(()))
                    }
                },
            }
        };
        self.thread.set(thread);
        self.yielder.set(yielder);
        self.spins.set(0);
        value
    }

    fn blame(&self, thread: usize, site: Site, message: String, cause: Cause) -> Box<KernelFault> {
        Box::new(KernelFault {
            kernel: self.launch.entry.name.to_owned(),
            file: site.file().to_owned(),
            line: site.line(),
            block: self.index.get(),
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

thread_local! {
    /// This worker's shared variables. Kernels' views of them may last as long as the worker.
    static SHARED: RefCell<HashMap<TypeId, SharedVariable>> = RefCell::default();
}

struct SharedVariable(*mut u8, Layout);

impl Drop for SharedVariable {
    fn drop(&mut self) {
        // SAFETY: `static_shared` allocated it with this layout.
        unsafe { alloc::dealloc(self.0, self.1) }
    }
}

// SAFETY: shared variables are zeroed, aligned as asked, and freed only when the worker ends.
unsafe impl Thread for Block<'_> {
    fn position(&self) -> Position {
        Position {
            thread: self.thread.get().1,
            block: self.index.get(),
            block_dim: self.launch.block,
            grid_dim: self.launch.grid,
        }
    }

    fn barrier(&self, vote: bool, site: Site) -> u32 {
        self.wait(Wait::Barrier { vote, site })
    }

    fn meet(&self, meeting: Meeting, mask: u32, value: u32, site: Site) -> u32 {
        self.wait(Wait::Warp(Call { meeting, mask, value, site }))
    }

    fn pause(&self) {
        if self.spins.replace(self.spins.get() + 1) >= SPINS {
            self.wait(Wait::Pause);
        }
    }

    fn watcher(&self) -> Option<&dyn Watcher> {
        self.launch.watch.as_ref().map(|_| self as _)
    }

    fn static_shared(&self, key: TypeId, layout: Layout) -> *mut u8 {
        let allocate = || {
            let layout = Layout::from_size_align(layout.size().max(1), layout.align()).unwrap_or(layout);
            // SAFETY: the size is not zero.
            let start = unsafe { alloc::alloc_zeroed(layout) };
            if start.is_null() { alloc::handle_alloc_error(layout) } else { SharedVariable(start, layout) }
        };
        SHARED.with_borrow_mut(|variables| variables.entry(key).or_insert_with(allocate).0)
    }

    fn dynamic_shared(&self) -> (*mut u8, usize) {
        type Dynamic = [Vector; MAX_SHARED / Vector::SIZE];
        (self.static_shared(TypeId::of::<Dynamic>(), Layout::new::<Dynamic>()), self.launch.shared)
    }
}
