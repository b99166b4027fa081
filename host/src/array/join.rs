//! Joining arrays.

use ndcuda_device::kernel::Element;

use super::{DeviceArray, DeviceView};
use crate::copy;
use crate::error::{Result, Tuple, ensure, error};
use crate::layout::PerAxis;

/// Joins arrays along an existing axis, into a new C-order array.
///
/// # Errors
/// If there are no arrays or no such axis, if their shapes differ on another axis, or if they are on
/// different devices.
pub fn concatenate<T: Element>(arrays: &[DeviceView<T>], axis: isize) -> Result<DeviceArray<T>> {
    let first = arrays.first().ok_or_else(|| error!(Shape, "there are no arrays to join"))?;
    let axis = first.raw.layout.axis(axis)?;
    let mut shape = PerAxis::from(first.shape());
    for (number, array) in arrays.iter().enumerate().skip(1) {
        let fits = array.ndim() == first.ndim()
            && (0..first.ndim()).all(|other| other == axis || array.shape()[other] == shape[other]);
        ensure!(
            fits,
            Shape,
            "cannot join along axis {axis}: array 0 has shape {}, and array {number} has {}",
            Tuple(first.shape()),
            Tuple(array.shape())
        );
        shape[axis] = shape[axis].saturating_add(array.shape()[axis]);
    }
    let device = first.device();
    arrays.iter().try_for_each(|array| array.raw.check_device(device))?;
    let joined = device.empty::<T>(&shape[..])?;
    let places = arrays.iter().scan(0, |end, array| {
        let start = std::mem::replace(end, *end + array.shape()[axis]);
        Some((joined.part(axis, start, array.shape()[axis]).raw, &array.raw))
    });
    copy::join(device, &joined.raw, axis, &Vec::from_iter(places.filter(|(_, from)| from.layout.len() > 0)))?;
    Ok(joined)
}

/// Joins arrays of one shape along a new axis, at this position in the result.
///
/// # Errors
/// As for [`concatenate`].
pub fn stack<T: Element>(arrays: &[DeviceView<T>], axis: isize) -> Result<DeviceArray<T>> {
    if let Some(number) = arrays.iter().position(|array| array.shape() != arrays[0].shape()) {
        let (first, other) = (Tuple(arrays[0].shape()), Tuple(arrays[number].shape()));
        return Err(error!(Shape, "cannot stack: array 0 has shape {first}, and array {number} has {other}"));
    }
    concatenate(
        &arrays.iter().map(|array| array.clone().expand_dims(axis)).collect::<Result<Vec<_>>>()?,
        axis,
    )
}
