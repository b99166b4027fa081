//! Runs blocks on one operating-system thread.
//!
//! A coroutine runs a block's threads one after another. When one of them waits, the coroutine
//! stays with it, and a new one carries on with the next. So a kernel that never waits costs one
//! coroutine for each block.

use std::alloc::{self, Layout};
use std::any::TypeId;
use std::cell::{Cell, RefCell};
use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering};

use corosensei::{Coroutine, CoroutineResult, Yielder};
use ndcuda_device::arch::cpu::{Position, Thread, set_current};
use ndcuda_device::entry::Entry;
use ndcuda_device::vector::Vector;

use super::stacks::Stacks;
use super::{MAX_SHARED, panic};
use crate::backend::Task;
use crate::error::{KernelFault, Result};

/// What all of a launch's blocks share.
pub struct Launch<'a> {
    entry: &'static Entry,
    grid: [u32; 3],
    block: [u32; 3],
    shared: usize,
    arguments: usize,
    failed: &'a AtomicBool,
    /// What to fill shared memory with before each block.
    garbage: Option<u8>,
}

/// Why a thread has stopped.
#[derive(Clone, Copy)]
enum Wait {
    Barrier,
    Shuffle { mask: u32, value: u32, lane: u32 },
    Pause,
}

/// A coroutine is resumed with a shuffle's result.
type Fiber = Coroutine<u32, Wait, ()>;

/// The running block, which is also the kernel's view of its running thread.
struct Block<'a> {
    launch: &'a Launch<'a>,
    index: Cell<[u32; 3]>,
    /// The number of threads that have started.
    started: Cell<u32>,
    /// The running thread: its number, its index, and its way back to the scheduler.
    thread: Cell<(u32, [u32; 3])>,
    yielder: Cell<*const Yielder<u32, Wait>>,
}

impl<'a> Launch<'a> {
    pub fn new(task: &Task, failed: &'a AtomicBool, garbage: Option<u8>) -> Self {
        let Task { entry, grid, block, shared, .. } = *task;
        Self { entry, grid, block, shared, arguments: task.arguments.expose_provenance(), failed, garbage }
    }

    /// Runs the blocks with these numbers, unless another worker's block fails first.
    pub unsafe fn run(&self, blocks: Range<usize>) -> Result<()> {
        let block = Block {
            launch: self,
            index: Cell::default(),
            started: Cell::new(0),
            thread: Cell::default(),
            yielder: Cell::new(ptr::null()),
        };
        let threads = self.block.iter().product::<u32>() as usize;
        let mut scheduler = Scheduler {
            block: &block,
            threads,
            waiting: Vec::new(),
            ready: VecDeque::new(),
            stacks: Stacks::default(),
        };
        let mut blocks = blocks.take_while(|_| !self.failed.load(Ordering::Relaxed));
        // SAFETY: the block outlives its time as the current thread, and every coroutine.
        unsafe {
            set_current(Some(std::mem::transmute::<*const (dyn Thread + '_), *const dyn Thread>(
                &raw const block,
            )));
            let result =
                panic::catch(self.entry.name, || blocks.try_for_each(|number| scheduler.run(number)));
            drop(scheduler);
            set_current(None);
            result?
        }
    }
}

fn coordinates(number: usize, [width, height, _]: [u32; 3]) -> [u32; 3] {
    let (width, height) = (width as usize, height as usize);
    [number % width, number / width % height, number / width / height].map(|index| index as u32)
}

struct Scheduler<'a> {
    block: &'a Block<'a>,
    threads: usize,
    /// By thread number. Empty until a thread waits.
    waiting: Vec<Option<(Fiber, Wait)>>,
    ready: VecDeque<(Fiber, u32)>,
    stacks: Stacks,
}

impl Scheduler<'_> {
    unsafe fn run(&mut self, number: usize) -> Result<()> {
        let (block, launch) = (self.block, self.block.launch);
        block.index.set(coordinates(number, launch.grid));
        block.started.set(0);
        if let Some(garbage) = launch.garbage.filter(|_| launch.shared > 0) {
            // SAFETY: that is the memory's size.
            unsafe { block.dynamic_shared().0.write_bytes(garbage, launch.shared) };
        }
        while (block.started.get() as usize) < self.threads {
            // SAFETY: the block outlives the scheduler, and our caller vouches for the arguments.
            let fiber = unsafe {
                Fiber::with_stack_unchecked(self.stacks.take()?, |yielder, _| block.run_threads(yielder))
            };
            self.resume(fiber, 0);
        }
        while self.waiting.iter().any(Option::is_some) && !launch.failed.load(Ordering::Relaxed) {
            self.wake()?;
            while let Some((fiber, value)) = self.ready.pop_front() {
                self.resume(fiber, value);
            }
        }
        Ok(())
    }

    fn resume(&mut self, mut fiber: Fiber, value: u32) {
        match fiber.resume(value) {
            CoroutineResult::Return(()) => self.stacks.give_back(fiber.into_stack()),
            CoroutineResult::Yield(wait) => {
                self.stacks.reserve(self.threads);
                self.waiting.resize_with(self.threads, || None);
                self.waiting[self.block.thread.get().0 as usize] = Some((fiber, wait));
            }
        }
    }

    /// Makes ready the threads whose wait is over. Every thread that has not ended is waiting.
    fn wake(&mut self) -> Result<(), KernelFault> {
        let mut paused = false;
        for warp in self.waiting.chunks_mut(32) {
            let waits: [Option<Wait>; 32] = std::array::from_fn(|lane| Some(warp.get(lane)?.as_ref()?.1));
            let arrived = |mask: u32| {
                let present = |lane: usize| {
                    waits[lane]
                        .is_none_or(|wait| matches!(wait, Wait::Shuffle { mask: same, .. } if same == mask))
                };
                (0..32).all(|lane| mask >> lane & 1 == 0 || present(lane))
            };
            for (slot, wait) in warp.iter_mut().zip(waits) {
                let value = match wait {
                    Some(Wait::Shuffle { mask, value: own, lane }) if arrived(mask) => {
                        match waits[lane as usize] {
                            Some(Wait::Shuffle { value, .. }) => value,
                            _ => own,
                        }
                    }
                    Some(Wait::Pause) => {
                        paused = true;
                        0
                    }
                    _ => continue,
                };
                self.ready.extend(slot.take().map(|(fiber, _)| (fiber, value)));
            }
        }
        if paused {
            std::thread::yield_now();
        }
        if self.ready.is_empty() {
            if let Some(stuck) =
                self.waiting.iter().position(|slot| matches!(slot, Some((_, Wait::Shuffle { .. }))))
            {
                return Err(self.block.deadlock(stuck));
            }
            self.ready.extend(self.waiting.iter_mut().filter_map(|slot| Some((slot.take()?.0, 0))));
        }
        Ok(())
    }
}

impl Block<'_> {
    /// Runs threads that have not started, until there are none.
    unsafe fn run_threads(&self, yielder: &Yielder<u32, Wait>) {
        let [width, height, depth] = self.launch.block;
        let mut index = coordinates(self.started.get() as usize, self.launch.block);
        self.yielder.set(yielder);
        // After a wait, every thread has started, so `index` never falls behind.
        while self.started.get() < width * height * depth {
            self.thread.set((self.started.replace(self.started.get() + 1), index));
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
        // SAFETY: the yielder belongs to the coroutine that is making this call.
        let value = unsafe { &*yielder }.suspend(wait);
        self.thread.set(thread);
        self.yielder.set(yielder);
        value
    }

    fn deadlock(&self, thread: usize) -> KernelFault {
        KernelFault {
            kernel: self.launch.entry.name.to_owned(),
            file: "a shuffle".to_owned(),
            line: 0,
            block: self.index.get(),
            thread: coordinates(thread, self.launch.block),
            message: "a lane in the shuffle's mask is waiting somewhere else".to_owned(),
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

    fn barrier(&self) {
        self.wait(Wait::Barrier);
    }

    fn shuffle(&self, mask: u32, value: u32, lane: u32) -> u32 {
        self.wait(Wait::Shuffle { mask, value, lane })
    }

    fn pause(&self) {
        self.wait(Wait::Pause);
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
