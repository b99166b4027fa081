//! Updates of one number that no other thread can come between.

use core::marker::PhantomData;
use core::mem::transmute_copy;
use core::ops::BitAnd;
use core::sync::atomic::{self, Ordering::Relaxed};

use crate::arch::{self, Access, Watch};
use crate::number::{NumberType, Real, is_nan};

/// An integer or float in global or shared memory, from [`ViewMut::atomic`](crate::kernel::ViewMut::atomic).
///
/// Each update returns the value before it. As in CUDA, none orders other memory: for that, put a
/// [`device_fence`](crate::thread::device_fence) before the write that signals, and one after the read that
/// sees it.
#[derive(Clone, Copy)]
pub struct Atomic<'a, T> {
    address: *mut T,
    watch: Watch,
    view: PhantomData<&'a ()>,
}

#[derive(Clone, Copy)]
enum Operation<T> {
    Load,
    Swap,
    SwapIf(T),
    Add,
    Min,
    Max,
    And,
    Or,
    Xor,
}

impl<T: Real> Atomic<'_, T> {
    /// # Safety
    /// `address` must be an aligned element that lasts as long as the result, and tolerates races.
    #[inline(always)]
    pub(crate) unsafe fn new(address: *mut T, watch: Watch) -> Self {
        Self { address, watch, view: PhantomData }
    }

    /// Reads the value.
    #[inline(always)]
    #[track_caller]
    pub fn load(self) -> T {
        arch::pause();
        self.watch.atomically(self.address, Access::AtomicRead, || self.apply(Operation::Load, T::ZERO))
    }

    /// Replaces the value.
    #[inline(always)]
    #[track_caller]
    pub fn store(self, value: T) {
        self.watch.atomically(self.address, Access::AtomicWrite, || self.apply(Operation::Swap, value));
    }

    /// Replaces the value.
    #[inline(always)]
    #[track_caller]
    pub fn swap(self, value: T) -> T {
        let old = self.update(Operation::Swap, value);
        if same_bits(old, value) {
            arch::pause();
        }
        old
    }

    /// Replaces the value if it has the bits of `current`.
    ///
    /// # Errors
    /// The value, if it has other bits.
    #[inline(always)]
    #[track_caller]
    pub fn compare_exchange(self, current: T, new: T) -> Result<T, T> {
        let old = self.update(Operation::SwapIf(current), new);
        if same_bits(old, current) {
            return Ok(old);
        }
        arch::pause();
        Err(old)
    }

    /// Replaces the value with `change` of it, which is called again if another thread gets in first.
    #[inline(always)]
    #[track_caller]
    pub fn fetch_update(self, change: impl Fn(T) -> T) -> T {
        let mut old = self.apply(Operation::Load, T::ZERO);
        loop {
            match self.update(Operation::SwapIf(old), change(old)) {
                found if same_bits(found, old) => return old,
                found => old = found,
            }
        }
    }

    /// Adds. Integers wrap, and a GPU may flush a subnormal `f32` to zero.
    #[inline(always)]
    #[track_caller]
    pub fn fetch_add(self, value: T) -> T {
        if T::TYPE.is_integer() {
            return self.update(Operation::Add, value);
        }
        // SAFETY: `new`'s caller vouches for the address.
        match unsafe { arch::add_float(self.address, value) } {
            Some(old) => {
                arch::pause_rarely();
                old
            }
            None => self.fetch_update(|old| old.plus(value)),
        }
    }

    /// Subtracts, as [`fetch_add`](Self::fetch_add) adds.
    #[inline(always)]
    #[track_caller]
    pub fn fetch_sub(self, value: T) -> T {
        let negated =
            if T::TYPE.is_integer() { cast(value.convert::<u64>().wrapping_neg()) } else { value * cast(-1) };
        self.fetch_add(negated)
    }

    /// Keeps the smaller value, ignoring a NaN.
    #[inline(always)]
    #[track_caller]
    pub fn fetch_min(self, value: T) -> T {
        if T::TYPE.is_integer() {
            return self.update(Operation::Min, value);
        }
        self.fetch_update(|old| if value < old || is_nan(old) { value } else { old })
    }

    /// Keeps the larger value, ignoring a NaN.
    #[inline(always)]
    #[track_caller]
    pub fn fetch_max(self, value: T) -> T {
        if T::TYPE.is_integer() {
            return self.update(Operation::Max, value);
        }
        self.fetch_update(|old| if value > old || is_nan(old) { value } else { old })
    }

    #[inline(always)]
    #[track_caller]
    fn update(self, operation: Operation<T>, value: T) -> T {
        // Any update may be a turn of a loop that waits.
        arch::pause_rarely();
        self.watch.atomically(self.address, Access::AtomicUpdate, || self.apply(operation, value))
    }

    /// Treats a float as an unsigned integer.
    #[inline(always)]
    fn apply(self, operation: Operation<T>, value: T) -> T {
        macro_rules! on {
            ($Cell:ident) => {
                // SAFETY: `new`'s caller vouches for the address, and the cell is as large as a `T`.
                unsafe {
                    let (cell, bits) = (atomic::$Cell::from_ptr(self.address.cast()), transmute_copy(&value));
                    transmute_copy(&match operation {
                        Operation::Load => cell.load(Relaxed),
                        Operation::Swap => cell.swap(bits, Relaxed),
                        Operation::SwapIf(current) => cell
                            .compare_exchange(transmute_copy(&current), bits, Relaxed, Relaxed)
                            .unwrap_or_else(|found| found),
                        Operation::Add => cell.fetch_add(bits, Relaxed),
                        Operation::Min => cell.fetch_min(bits, Relaxed),
                        Operation::Max => cell.fetch_max(bits, Relaxed),
                        Operation::And => cell.fetch_and(bits, Relaxed),
                        Operation::Or => cell.fetch_or(bits, Relaxed),
                        Operation::Xor => cell.fetch_xor(bits, Relaxed),
                    })
                }
            };
        }
        match (T::TYPE, size_of::<T>()) {
            (NumberType::I8, _) => on!(AtomicI8),
            (NumberType::I16, _) => on!(AtomicI16),
            (NumberType::I32, _) => on!(AtomicI32),
            (NumberType::I64, _) => on!(AtomicI64),
            (_, 1) => on!(AtomicU8),
            (_, 2) => on!(AtomicU16),
            (_, 4) => on!(AtomicU32),
            _ => on!(AtomicU64),
        }
    }
}

/// For integers.
impl<T: Real + BitAnd> Atomic<'_, T> {
    /// Clears the bits that `bits` lacks.
    #[inline(always)]
    #[track_caller]
    pub fn fetch_and(self, bits: T) -> T {
        self.update(Operation::And, bits)
    }

    /// Sets bits.
    #[inline(always)]
    #[track_caller]
    pub fn fetch_or(self, bits: T) -> T {
        self.update(Operation::Or, bits)
    }

    /// Flips bits.
    #[inline(always)]
    #[track_caller]
    pub fn fetch_xor(self, bits: T) -> T {
        self.update(Operation::Xor, bits)
    }
}

#[inline(always)]
fn cast<T: Real>(value: impl Real) -> T {
    value.convert()
}

#[inline(always)]
fn same_bits<T: Real>(a: T, b: T) -> bool {
    let bits = |value: T| {
        let mut bits = 0u64;
        // SAFETY: a real number has at most eight bytes, and no padding.
        unsafe { (&raw mut bits).cast::<T>().write(value) };
        bits
    };
    bits(a) == bits(b)
}
