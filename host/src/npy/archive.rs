//! `.npz` files: zip archives of `.npy` files.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;
use ndarray::ArrayD;
use ndcuda_device::dtype::DType;
use ndcuda_device::kernel::Element;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::read::Source;
use super::{about, create, failed, write};
use crate::array::{DynArray, DynView};
use crate::device::Device;
use crate::error::{Result, ensure};
use crate::operand::ArrayLike;
use crate::raw::RawArray;

/// Deflate cannot make anything smaller than by this factor.
const BEST_RATIO: u64 = 1032;

/// A `.npz` file to read, compressed or not. Its arrays load, and fail, as [`load`](super::load) describes.
pub struct Npz {
    path: PathBuf,
    size: u64,
    archive: ZipArchive<BufReader<File>>,
}

impl Npz {
    /// Reads the list of arrays.
    ///
    /// # Errors
    /// If the file is unreadable, cut short or not a zip archive.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        about("open", path.as_ref(), |path| {
            let file = File::open(path).map_err(failed)?;
            let size = file.metadata().map_err(failed)?.len();
            Ok(Self {
                path: path.to_owned(),
                size,
                archive: ZipArchive::new(BufReader::new(file)).map_err(failed)?,
            })
        })
    }

    /// The arrays' names, in the file's order.
    pub fn names(&self) -> Vec<String> {
        self.archive
            .file_names()
            .filter_map(|name| Some(name.ok()?.strip_suffix(".npy")?.to_owned()))
            .collect()
    }

    /// Reads one array to the host.
    pub fn load<T: Element>(&mut self, name: &str) -> Result<ArrayD<T>> {
        self.read(name, |source| source.typed())
    }

    /// Reads one array onto a device, whatever its element type.
    pub fn load_dyn(&mut self, name: &str, device: &Device) -> Result<DynArray> {
        self.read(name, |source| source.dynamic(device))
    }

    fn read<R>(&mut self, name: &str, read: impl FnOnce(Source<&mut dyn Read>) -> Result<R>) -> Result<R> {
        let (path, member) = (self.path.clone(), format!("{name}.npy"));
        about(&format!("load `{name}` from"), &path, |_| {
            ensure!(
                self.archive.index_for_name(&member).is_some(),
                File,
                "it has only [{}]",
                self.names().join(", ")
            );
            let mut file = self.archive.by_name(&member).map_err(failed)?;
            // The archive's own sizes are claims too.
            let ratio = if file.compression() == CompressionMethod::Stored { 1 } else { BEST_RATIO };
            let size = file.size().min(file.compressed_size().min(self.size).saturating_mul(ratio));
            read(Source::new(&mut file as &mut dyn Read, size)?)
        })
    }
}

/// A `.npz` file being written. It replaces any old one only at [`finish`](Self::finish). Its methods fail as
/// [`save`](super::save) does.
#[must_use = "nothing is saved until `finish`"]
pub struct NpzWriter {
    path: PathBuf,
    archive: ZipWriter<AtomicWriteFile>,
    method: CompressionMethod,
}

impl NpzWriter {
    /// Starts an archive: NumPy's `savez`.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        let (path, file) = (path.as_ref().to_owned(), about("save", path.as_ref(), create)?);
        Ok(Self { path, archive: ZipWriter::new(file), method: CompressionMethod::Stored })
    }

    /// Compresses the arrays that follow: NumPy's `savez_compressed`.
    pub fn compressed(self) -> Self {
        Self { method: CompressionMethod::Deflated, ..self }
    }

    /// Adds a host or device array, under a name that no other has.
    pub fn array<T: Element>(self, name: &str, array: impl ArrayLike<T>) -> Result<Self> {
        self.add(name, &array.into_raw()?, &T::dtype())
    }

    /// The same for an array of any element type.
    pub fn array_dyn(self, name: &str, array: &DynView) -> Result<Self> {
        self.add(name, &array.raw, &array.dtype())
    }

    fn add(mut self, name: &str, array: &RawArray, dtype: &DType) -> Result<Self> {
        about(&format!("save `{name}` in"), &self.path, |_| {
            let options = SimpleFileOptions::default().compression_method(self.method).large_file(true);
            self.archive.start_file(format!("{name}.npy"), options).map_err(failed)?;
            write::array(&mut self.archive, array, dtype)
        })?;
        Ok(self)
    }

    /// Completes the file.
    pub fn finish(self) -> Result<()> {
        about("save", &self.path, |_| self.archive.finish().map_err(failed)?.commit().map_err(failed))
    }
}
