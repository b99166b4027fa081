//! What the macros leave in place of a kernel function.
//!
//! `#[kernel] fn add(..)` becomes a function `add` that returns a [`Kernel`], and the host's traits
//! put `launch` on such functions. Unlike a constant, a function can be generic, and a local
//! variable may share its name.

use core::marker::PhantomData;

/// One entry point, compiled for the CPU and perhaps for the GPU.
pub struct Entry {
    /// The function's name, for messages.
    pub name: &'static str,
    /// Its PTX module, deflated, if the builder made one.
    pub ptx: Option<&'static [u8]>,
    /// The size of its argument block.
    pub block_size: usize,
    /// Runs one thread on the CPU, given the address of the argument block.
    pub run: unsafe fn(*const u8),
}

/// A kernel or gufunc at one choice of its generic parameters, for which entry points exist.
#[diagnostic::on_unimplemented(
    message = "no code was generated for `{Self}`",
    note = "add the type to the list in the attribute, as in `T = [f32, f64]`"
)]
pub trait Instance {
    /// One for a kernel; one for each variant of a gufunc.
    fn entries() -> &'static [Entry];
}

/// The argument of the functions that the macros emit. It has a lifetime so that the lifetimes left
/// out of a kernel's parameters may be left out of the return type as well.
#[derive(Clone, Copy, Default)]
pub struct Describe<'a>(PhantomData<&'a ()>);

/// Marks a kernel declared as `fn`.
pub struct Safe;
/// Marks a kernel declared as `unsafe fn`.
pub struct Unsafe;

/// A kernel whose parameters are the tuple `P`.
pub struct Kernel<P, Safety = Safe> {
    entry: &'static Entry,
    marker: PhantomData<fn(P, Safety)>,
}

impl<P, Safety> Kernel<P, Safety> {
    /// # Safety
    /// The instance's entry must take a `Block<P::Raw>`, and be safe to run if `Safety` is [`Safe`].
    #[doc(hidden)]
    pub unsafe fn new<I: Instance>() -> Self {
        Self { entry: &I::entries()[0], marker: PhantomData }
    }

    /// The entry point.
    pub fn entry(&self) -> &'static Entry {
        self.entry
    }
}

/// The parameter in which a launch passes a kernel's arguments.
#[repr(C)]
pub struct Block<Raw> {
    /// The packed arguments.
    pub arguments: Raw,
    /// PTX has no empty parameters.
    never_empty: [u8; 1],
}

impl<Raw> Block<Raw> {
    /// Wraps packed arguments.
    pub fn new(arguments: Raw) -> Self {
        Self { arguments, never_empty: [0] }
    }
}

/// A generic kernel, of which another crate can make instances with `instantiate!`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a generic kernel at arguments that meet its bounds"
)]
pub trait Template<'a> {
    /// A function that returns the [`Kernel`]. It is a function so that lifetimes can be left out.
    type Signature: Describes<'a>;

    /// Runs one thread of a launch that lasts for `'a`.
    ///
    /// # Safety
    /// Whatever the kernel requires.
    unsafe fn run(parameters: <Self::Signature as Describes<'a>>::Parameters);
}

/// A function that returns a [`Kernel`].
pub trait Describes<'a> {
    /// That kernel.
    type Kernel;
    /// The tuple of its parameters.
    type Parameters;
}

impl<'a, P, Safety, F: FnOnce(Describe<'a>) -> Kernel<P, Safety>> Describes<'a> for F {
    type Kernel = Kernel<P, Safety>;
    type Parameters = P;
}
