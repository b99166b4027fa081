//! Memory that the threads of one block share. It starts with unspecified values.

use crate::arch;
use crate::element::Element;
use crate::view::ViewMut;

/// Declares an array in shared memory and gives a [`ViewMut`] of it:
/// `shared_array![f32; 256]`, or `shared_array![f32; 32, 33]` for two axes.
#[macro_export]
macro_rules! shared_array {
    ($type:ty; $len:expr) => {{
        struct __SharedSite;
        $crate::shared::vector::<__SharedSite, $type, { $len }>()
    }};
    ($type:ty; $rows:expr, $columns:expr) => {{
        struct __SharedSite;
        $crate::shared::matrix::<__SharedSite, $type, { $rows }, { $columns }>()
    }};
}

#[doc(hidden)]
#[inline(always)]
pub fn vector<Site: 'static, T: Element, const LEN: usize>() -> ViewMut<'static, T, 1> {
    // SAFETY: the variable holds that many aligned elements, and outlives the thread.
    unsafe { ViewMut::dense(arch::static_shared::<Site, [T; LEN]>(), [LEN]).watched() }
}

#[doc(hidden)]
#[inline(always)]
pub fn matrix<Site: 'static, T: Element, const M: usize, const N: usize>() -> ViewMut<'static, T, 2> {
    // SAFETY: the variable holds that many aligned elements, and outlives the thread.
    unsafe { ViewMut::dense(arch::static_shared::<Site, [[T; N]; M]>(), [M, N]).watched() }
}

/// The shared memory whose size the launch chose, as an array of as many `T` as fit.
#[inline(always)]
pub fn dynamic<T: Element>() -> ViewMut<'static, T, 1> {
    const { assert!(align_of::<T>() <= 16, "dynamic shared memory is aligned to 16 bytes") };
    let (start, size) = arch::dynamic_shared();
    // SAFETY: the memory holds `size` bytes, is aligned, and outlives the thread.
    unsafe { ViewMut::dense(start, [size / size_of::<T>()]).watched() }
}
