//! Shared memory. Each worker has its own, and kernels' views of it may last as long as the worker.

use std::alloc::{self, Layout};
use std::any::TypeId;
use std::cell::RefCell;
use std::collections::HashMap;

use ndcuda_device::vector::Vector;

use super::MAX_SHARED;
use crate::error::{Result, ensure};

thread_local! {
    static ALL: RefCell<HashMap<TypeId, Variable>> = RefCell::default();
}

struct Variable(*mut u8, Layout);

impl Drop for Variable {
    fn drop(&mut self) {
        // SAFETY: `find` allocated it with this layout.
        unsafe { alloc::dealloc(self.0, self.1) }
    }
}

fn find(key: TypeId, layout: Layout) -> *mut u8 {
    let allocate = || {
        let layout = Layout::from_size_align(layout.size().max(1), layout.align()).unwrap_or(layout);
        // SAFETY: the size is not zero.
        let start = unsafe { alloc::alloc_zeroed(layout) };
        if start.is_null() { alloc::handle_alloc_error(layout) } else { Variable(start, layout) }
    };
    ALL.with_borrow_mut(|all| all.entry(key).or_insert_with(allocate).0)
}

/// Room for the most that a launch can ask for.
pub fn dynamic() -> *mut u8 {
    type Dynamic = [Vector; MAX_SHARED / Vector::SIZE];
    find(TypeId::of::<Dynamic>(), Layout::new::<Dynamic>())
}

/// The static variables that a launch has reached.
#[derive(Default)]
pub struct Variables {
    reached: Vec<(TypeId, *mut u8)>,
    size: usize,
}

impl Variables {
    /// The variable called `key`, if it fits beside the others and `dynamic` bytes.
    pub fn variable(&mut self, key: TypeId, layout: Layout, kernel: &str, dynamic: usize) -> Result<*mut u8> {
        if let Some(&(_, start)) = self.reached.iter().find(|(reached, _)| *reached == key) {
            return Ok(start);
        }
        let size = self.size + layout.size();
        ensure!(
            size + dynamic <= MAX_SHARED,
            Launch,
            "`{kernel}` has at least {size} bytes of shared arrays and {dynamic} of dynamic shared memory, and the limit is {MAX_SHARED}"
        );
        self.size = size;
        Ok(self.reached.push_mut((key, find(key, layout))).1)
    }
}
