//! A constant that exists only if a kernel crate's feature reaches this crate.
#![no_std]

/// Three.
#[cfg(feature = "three")]
pub const FACTOR: f32 = 3.0;
