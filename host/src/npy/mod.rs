//! NumPy's `.npy` and `.npz` files.
//!
//! ```
//! # use ndcuda::{npy, prelude::*};
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! # let (device, path) = (Device::simulator(), folder.path().join("x.npy"));
//! npy::save(&path, &device.arange(0i32, 6, 1)?.reshape([2, 3])?)?;
//! let x = device.to_device(&npy::load::<i32>(&path)?)?;
//! assert_eq!(x.shape(), [2, 3]);
//! # Ok(()) }
//! ```
//!
//! Files may be in C or F order, in either byte order, and of header versions 1 to 3. A record's fields are
//! matched by name, so the file's may be packed, aligned or in another order, and its text may be shorter. Other
//! types must be the same: nothing is cast. Saving replaces a file only once the new one is complete.

mod archive;
mod convert;
pub(crate) mod descr;
mod header;
mod read;
mod write;

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

pub use archive::{Npz, NpzWriter};
use atomic_write_file::AtomicWriteFile;
use ndarray::ArrayD;
use ndcuda_device::kernel::Element;
use read::Source;

use crate::array::{DynArray, DynView};
use crate::device::Device;
use crate::error::{Error, ErrorKind, Result, ensure};
use crate::operand::ArrayLike;

/// Reads a `.npy` file into a host array, in the file's order. If `T` is a fixed array, it takes the file's
/// last axes.
///
/// # Errors
/// If the file is unreadable, cut short or not of `T`s. A record's error names the field.
pub fn load<T: Element>(path: impl AsRef<Path>) -> Result<ArrayD<T>> {
    about("load", path.as_ref(), |path| open(path)?.typed())
}

/// Reads a `.npy` file onto a device, whatever its element type.
///
/// # Errors
/// If the file is unreadable or cut short, or holds objects, dates or byte strings.
pub fn load_dyn(path: impl AsRef<Path>, device: &Device) -> Result<DynArray> {
    about("load", path.as_ref(), |path| open(path)?.dynamic(device))
}

/// Writes a host or device array as a `.npy` file.
///
/// # Errors
/// If the file cannot be written, a failure marks the array, or it holds `bf16`, which NumPy lacks.
pub fn save<T: Element>(path: impl AsRef<Path>, array: impl ArrayLike<T>) -> Result<()> {
    replace(path.as_ref(), |file| write::array(file, &array.into_raw()?, &T::dtype()))
}

/// [`save`] for an array of any element type.
///
/// # Errors
/// As for `save`.
pub fn save_dyn(path: impl AsRef<Path>, array: &DynView) -> Result<()> {
    replace(path.as_ref(), |file| write::array(file, &array.raw, &array.dtype()))
}

fn open(path: &Path) -> Result<Source<BufReader<File>>> {
    let file = File::open(path).map_err(failed)?;
    let size = file.metadata().map_err(failed)?.len();
    Source::new(BufReader::new(file), size)
}

fn replace(path: &Path, write: impl FnOnce(&mut AtomicWriteFile) -> Result<()>) -> Result<()> {
    about("save", path, |path| {
        let mut file = create(path)?;
        write(&mut file)?;
        file.commit().map_err(failed)
    })
}

/// A file that replaces `path`, or what that links to, when it is committed.
fn create(path: &Path) -> Result<AtomicWriteFile> {
    // A rename would replace anything, even what may not be written.
    if path.try_exists().map_err(failed)? {
        ensure!(path.is_file(), File, "it is not a regular file");
        File::options().write(true).open(path).map_err(failed)?;
        return path.canonicalize().and_then(AtomicWriteFile::open).map_err(failed);
    }
    let mut path = path.to_owned();
    while let Ok(target) = path.read_link() {
        path.pop();
        path.push(target);
    }
    AtomicWriteFile::open(path).map_err(failed)
}

fn about<R>(verb: &str, path: &Path, work: impl FnOnce(&Path) -> Result<R>) -> Result<R> {
    work(path).map_err(|error| error.within(format!("cannot {verb} {}", path.display())))
}

fn failed(cause: impl std::error::Error + Send + Sync + 'static) -> Error {
    Error::from_source(ErrorKind::File, cause)
}
