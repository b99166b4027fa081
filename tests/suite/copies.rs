//! Copies between random layouts, checked byte by byte, guard bytes included.

use fastrand::Rng;
use ndcuda::kernel::Element;
use ndcuda::ndarray::ArrayD;
use ndcuda::prelude::*;
use ndcuda::{ArrayBase, Slice, SliceItem, Storage};

use crate::Outcome;
use crate::kernels::launches::{count_mismatches, fill_modulo};
use crate::model::{assert_same, iota, offsets, random_shape, sized};

cases!(
    random_1_byte, random_2_byte, random_3_byte, random_4_byte, random_8_byte, random_16_byte, random_28_byte,
    random_33_byte, random_600_byte, thin_axes, many_short_axes, many_tiles, rows_of_several_axes;
    gpu_only: more_than_2_to_the_32_elements
);

/// Where an array of some shape lies in a larger buffer of bytes.
#[derive(Debug)]
pub struct Embedding {
    pub shape: Vec<usize>,
    /// Bytes before the dense parent array, and as many again after it.
    guard: usize,
    /// Which of the array's axes each of the parent's is.
    order: Vec<usize>,
    /// For each of the array's axes: the parent's extent, the first index and the step. A step of 0
    /// broadcasts.
    axes: Vec<(usize, usize, isize)>,
}

impl Embedding {
    pub fn dense(shape: &[usize], order: impl IntoIterator<Item = usize>) -> Self {
        Self {
            shape: shape.to_vec(),
            guard: 64,
            order: order.into_iter().collect(),
            axes: shape.iter().map(|&extent| (extent, 0, 1)).collect(),
        }
    }

    /// A dense array, perhaps with its last axis reversed.
    pub fn flipped(mut self, flip: bool) -> Self {
        if let Some((extent, first, step)) = self.axes.last_mut().filter(|_| flip) {
            (*first, *step) = (*extent - 1, -1);
        }
        self
    }

    pub fn random(random: &mut Rng, shape: &[usize], may_broadcast: bool) -> Self {
        let mut embedding = Self::dense(shape, 0..shape.len());
        if random.usize(..4) > 0 {
            random.shuffle(&mut embedding.order);
        }
        embedding.guard += if random.usize(..3) == 0 { random.usize(..32) } else { 16 * random.usize(..2) };
        for _ in 0..if shape.is_empty() { 0 } else { random.usize(..3) } {
            let axis = random.usize(..shape.len());
            let step: isize =
                [1, 1, 1, -1, -1, 2, -2, 3, 19, 0][random.usize(..9 + usize::from(may_broadcast))];
            let (before, reach) = (random.usize(..3), (shape[axis] - 1) * step.unsigned_abs());
            let first = before + if step < 0 { reach } else { 0 };
            embedding.axes[axis] = (before + reach + 1 + random.usize(..3), first, step);
        }
        if embedding.axes.iter().map(|axis| axis.0).product::<usize>()
            > 8 * shape.iter().product::<usize>() + 999
        {
            return Self::random(random, shape, may_broadcast);
        }
        embedding
    }

    pub fn buffer(&self, random: &mut Rng, item_size: usize) -> Vec<u8> {
        let mut bytes =
            vec![0; 2 * self.guard + self.axes.iter().map(|axis| axis.0).product::<usize>() * item_size];
        random.fill(&mut bytes);
        bytes
    }

    /// The array within `buffer`, with extent 1 along broadcast axes.
    pub fn view<T: Element, S: Storage>(&self, buffer: ArrayBase<u8, S>) -> ndcuda::Result<ArrayBase<T, S>> {
        let parent: Vec<_> = self.order.iter().map(|&axis| self.axes[axis].0).collect();
        let inverse: Vec<_> = (0..self.shape.len())
            .filter_map(|axis| self.order.iter().position(|&other| other == axis))
            .collect();
        let slice = |(&(_, first, step), &extent): (&(usize, usize, isize), &usize)| {
            let (start, (step, extent)) =
                (first as isize, if step == 0 { (1, 1) } else { (step, extent as isize) });
            SliceItem::Slice(Slice {
                start: Some(start),
                stop: Some(start + step * extent).filter(|&stop| stop >= 0),
                step,
            })
        };
        let array = buffer.slice(s![self.guard as isize..-(self.guard as isize)])?.reinterpret::<T>()?;
        array
            .reshape(parent)?
            .permute(inverse)?
            .slice(self.axes.iter().zip(&self.shape).map(slice).collect::<Vec<_>>())
    }

    /// A buffer of random bytes on the device, and the array's elements in C order.
    pub fn filled<const SIZE: usize>(
        &self,
        device: &Device,
        random: &mut Rng,
    ) -> ndcuda::Result<(DeviceArray<u8>, ArrayD<[u8; SIZE]>)> {
        let (bytes, offsets) = (self.buffer(random, SIZE), self.offsets(SIZE));
        let elements = iota(&self.shape, |k| std::array::from_fn(|byte| bytes[offsets[k as usize] + byte]));
        Ok((device.to_device(&bytes)?, elements))
    }

    /// The byte offset of each element, in C order.
    pub fn offsets(&self, item_size: usize) -> Vec<usize> {
        let (mut first, mut strides, mut stride) =
            (self.guard as isize, vec![0; self.shape.len()], item_size as isize);
        for &axis in self.order.iter().rev() {
            let (extent, start, step) = self.axes[axis];
            (first, strides[axis], stride) =
                (first + start as isize * stride, step * stride, stride * extent as isize);
        }
        offsets(&self.shape, first, &strides)
    }
}

fn check<const SIZE: usize>(device: &Device, random: &mut Rng, to: &Embedding, from: &Embedding) -> Outcome {
    let (mut expected, source) = (to.buffer(random, SIZE), from.buffer(random, SIZE));
    let mut destination = device.to_device(&expected)?;
    to.view::<[u8; SIZE], _>(destination.view_mut())?.assign(from.view(device.to_device(&source)?)?)?;
    for (to, from) in to.offsets(SIZE).into_iter().zip(from.offsets(SIZE)) {
        expected[to..to + SIZE].copy_from_slice(&source[from..from + SIZE]);
    }
    assert_same(&destination.to_vec()?, &expected, (SIZE, to, from));
    Ok(())
}

fn random_copies<const SIZE: usize>(device: &Device) -> Outcome {
    let mut random = Rng::with_seed(SIZE as u64);
    for _ in 0..sized(device, 100, 300) {
        let (ndim, bytes) =
            (random.usize(1..=5), sized(device, 60_000, 1_500_000) >> random.usize(..3).pow(2));
        let shape = random_shape(&mut random, ndim, bytes / SIZE);
        let (to, from) =
            (Embedding::random(&mut random, &shape, false), Embedding::random(&mut random, &shape, true));
        check::<SIZE>(device, &mut random, &to, &from)?;
    }
    Ok(())
}

macro_rules! sizes {
    ($($name:ident $size:literal),*) => {$(
        fn $name(device: &Device) -> Outcome {
            random_copies::<$size>(device)
        }
    )*};
}
sizes!(
    random_1_byte 1, random_2_byte 2, random_3_byte 3, random_4_byte 4, random_8_byte 8, random_16_byte 16,
    random_28_byte 28, random_33_byte 33, random_600_byte 600
);

fn transposed<const SIZE: usize>(device: &Device, shape: &[usize]) -> Outcome {
    let axes = 0..shape.len();
    check::<SIZE>(
        device,
        &mut Rng::with_seed(0),
        &Embedding::dense(shape, axes.clone()),
        &Embedding::dense(shape, axes.rev()),
    )
}

fn thin_axes(device: &Device) -> Outcome {
    for thin in (2..=9).chain([15, 16, 31, 33, 43, 64]) {
        let long = sized(device, 40_009, 1_000_003) / thin;
        for shape in [[thin, long], [long, thin]] {
            transposed::<1>(device, &shape)?;
            transposed::<4>(device, &shape)?;
        }
    }
    Ok(())
}

fn many_short_axes(device: &Device) -> Outcome {
    transposed::<4>(device, &vec![2; sized(device, 15, 23)])?;
    transposed::<1>(device, &vec![3; sized(device, 10, 14)])?;
    transposed::<2>(device, &[2; 11])
}

fn many_tiles(device: &Device) -> Outcome {
    transposed::<16>(device, &[601, 613])?;
    transposed::<4>(device, &[1301, 1307])
}

/// The destination's rows run on from one odd axis into the next, far apart in the source.
fn rows_of_several_axes(device: &Device) -> Outcome {
    let mut random = Rng::with_seed(7);
    for short in [5, 9, 25, 103, 211] {
        let shape = [sized(device, 67, 251), 3, sized(device, 500, 4000) / short, short];
        let (to, from) = (Embedding::dense(&shape, 0..4), Embedding::dense(&shape, [2, 1, 3, 0]));
        check::<1>(device, &mut random, &to, &from)?;
        check::<4>(device, &mut random, &to, &from)?;
        check::<12>(device, &mut random, &to, &from)?;
    }
    Ok(())
}

/// Also more than 65,535 tiles along an axis, and a view that spans more than 4 GiB.
fn more_than_2_to_the_32_elements(device: &Device) -> Outcome {
    for [rows, columns] in [[70_001u64, 65_537], [1_500_000_001, 3]] {
        let mut source = device.empty::<u8>(rows * columns)?;
        fill_modulo.launch(device, [8192, 256], (&mut source,))?;
        let source = source.reshape([rows, columns])?;
        let firsts = device.arange(0, columns, 1)?;

        let copy = source.view().transpose().to_contiguous(Order::C)?;
        assert_same(
            &count_mismatches.call((&copy, &firsts, columns))?.to_vec()?,
            &vec![0; columns as usize],
            rows,
        );
        assert_eq!(count_mismatches.call((copy.view().index(1)?, 0, columns))?.read()?, rows);
        assert_eq!(u64::from(copy.get([-1, -1])?), (rows * columns - 1) % 251);

        let step = rows / 7;
        let expected: Vec<_> =
            (0..rows).rev().step_by(step as usize).map(|row| ((row * columns + 2) % 251) as u8).collect();
        assert_eq!(source.view().slice(s![..;-(step as i64), 2])?.to_vec()?, expected);
    }
    Ok(())
}
