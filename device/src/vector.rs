//! The widest access that a GPU thread can make.

use core::mem::MaybeUninit;

use crate::arch;

/// Sixteen aligned bytes of anything, moved by one instruction.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub struct Vector(MaybeUninit<[u8; 16]>);

/// A vector in the registers that it fills. In any other form, the compiler would take one of small elements apart as it
/// is loaded, and so wait for each before it asks for the next.
#[derive(Clone, Copy)]
pub struct Words([MaybeUninit<u32>; 4]);

impl Words {
    /// Words with unspecified contents.
    pub const UNSET: Self = Self([MaybeUninit::uninit(); 4]);

    /// As [`Vector::get`].
    ///
    /// # Safety
    /// As for that, and `T`s must fill a vector exactly.
    #[inline(always)]
    pub unsafe fn get<T: Copy>(&self, k: usize) -> T {
        let (at, mut vector) = (k * size_of::<T>(), Vector::UNSET);
        // SAFETY: as the caller promises.
        unsafe {
            for word in 0..size_of::<T>().div_ceil(4).min(4) {
                vector.set(word, self.0[(at / 4 + word) % 4]);
            }
            vector.get(at % 4 / size_of::<T>().max(1))
        }
    }
}

impl From<Vector> for Words {
    #[inline(always)]
    fn from(vector: Vector) -> Self {
        // SAFETY: a vector has four words.
        Self(unsafe { [vector.get(0), vector.get(1), vector.get(2), vector.get(3)] })
    }
}

impl Vector {
    /// The size in bytes.
    pub const SIZE: usize = 16;

    /// A vector with unspecified contents.
    pub const UNSET: Self = Self(MaybeUninit::uninit());

    /// A vector of zeros.
    pub const ZERO: Self = Self(MaybeUninit::new([0; 16]));

    /// Reads a vector.
    ///
    /// # Safety
    /// `from` must be aligned to, and valid for reads of, 16 bytes.
    #[inline(always)]
    pub unsafe fn load(from: *const u8) -> Self {
        let mut vector = Self::UNSET;
        // SAFETY: the caller vouches for `from`.
        unsafe { arch::move_vector(&mut vector, from.cast()) };
        vector
    }

    /// Writes the vector.
    ///
    /// # Safety
    /// `to` must be aligned to, and valid for writes of, 16 bytes.
    #[inline(always)]
    pub unsafe fn store(&self, to: *mut u8) {
        // SAFETY: the caller vouches for `to`.
        unsafe { arch::move_vector(to.cast(), self) }
    }

    /// Reads the first `size` bytes of a vector, where `size` is a power of two.
    ///
    /// # Safety
    /// `from` must be aligned to, and valid for reads of, `size` bytes.
    #[inline(always)]
    pub unsafe fn load_part(from: *const u8, size: usize) -> Self {
        let mut vector = Self::UNSET;
        // SAFETY: the caller vouches for `from`.
        unsafe { move_part((&raw mut vector).cast(), from, size) };
        vector
    }

    /// Writes the first `size` bytes, where `size` is a power of two.
    ///
    /// # Safety
    /// `to` must be aligned to, and valid for writes of, `size` bytes.
    #[inline(always)]
    pub unsafe fn store_part(&self, to: *mut u8, size: usize) {
        // SAFETY: the caller vouches for `to`.
        unsafe { move_part(to, (&raw const *self).cast(), size) }
    }

    /// A vector that starts with this one's `size` bytes from `at` on.
    ///
    /// # Safety
    /// Those must lie inside the vector, and `at` must be a multiple of `size`, a power of two.
    #[inline(always)]
    pub unsafe fn part(&self, at: usize, size: usize) -> Self {
        // SAFETY: as the caller promises.
        unsafe { Self::load_part((&raw const *self).cast::<u8>().add(at), size) }
    }

    /// Reads `size` bytes into the vector from `at` on.
    ///
    /// # Safety
    /// As for [`Vector::part`], and for [`Vector::load_part`].
    #[inline(always)]
    pub unsafe fn set_part(&mut self, at: usize, size: usize, from: *const u8) {
        // SAFETY: as the caller promises.
        unsafe { move_part((&raw mut *self).cast::<u8>().add(at), from, size) }
    }

    /// How many `T`s fill a vector, or 1 if they do not fill it exactly.
    pub const fn lanes<T>() -> usize {
        if Self::holds(size_of::<T>()) { Self::SIZE / size_of::<T>() } else { 1 }
    }

    /// Whether elements of `size` bytes fill a vector exactly.
    pub const fn holds(size: usize) -> bool {
        size.is_power_of_two() && size <= Self::SIZE
    }

    /// Part `k`, counting in `T`s.
    ///
    /// # Safety
    /// That part must lie inside the vector and hold a `T`.
    #[inline(always)]
    pub unsafe fn get<T: Copy>(&self, k: usize) -> T {
        // SAFETY: as the caller promises. A `T` that fits is aligned to at most 16 bytes.
        unsafe { self.0.as_ptr().cast::<T>().add(k).read() }
    }

    /// Replaces part `k`, counting in `T`s.
    ///
    /// # Safety
    /// That part must lie inside the vector.
    #[inline(always)]
    pub unsafe fn set<T: Copy>(&mut self, k: usize, value: T) {
        // SAFETY: as for `get`.
        unsafe { self.0.as_mut_ptr().cast::<T>().add(k).write(value) }
    }
}

#[inline(always)]
unsafe fn move_part(to: *mut u8, from: *const u8, size: usize) {
    #[inline(always)]
    unsafe fn word<W>(to: *mut u8, from: *const u8) {
        // SAFETY: as for `move_part`. A dereference has its alignment checked in debug builds.
        unsafe { *to.cast::<MaybeUninit<W>>() = (&raw const *from.cast::<MaybeUninit<W>>()).read() }
    }
    // SAFETY: both pointers are aligned to, and valid for, `size` bytes.
    unsafe {
        match size {
            1 => word::<u8>(to, from),
            2 => word::<u16>(to, from),
            4 => word::<u32>(to, from),
            8 => word::<u64>(to, from),
            _ => arch::move_vector(to.cast(), from.cast()),
        }
    }
}
