//! Turns layouts into launches. Everything here is a pure function, and its result is data.

pub mod copy;
pub mod gather;
pub mod gufunc;
mod nest;
mod pieces;
pub mod tile;
pub mod tuning;

pub use nest::{Axis, Nest};
pub use pieces::Pieces;
