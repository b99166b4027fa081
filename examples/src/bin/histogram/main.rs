//! Counts random bytes, with shared memory and atomics.

mod kernels;

use kernels::{BINS, count, sample};
use ndcuda::prelude::*;

fn main() -> ndcuda::Result<()> {
    let device = Device::auto()?;
    let (mut values, mut totals) = (device.empty(1 << 20)?, device.zeros(BINS)?);
    sample.launch(&device, LaunchConfig::filling(values.shape()), (2027, &mut values))?;
    count.launch(&device, [128, BINS], (&values, &mut totals))?;

    let mut expected = vec![0; BINS];
    values.to_vec()?.iter().for_each(|&value| expected[usize::from(value)] += 1);
    assert_eq!(totals.to_vec()?, expected);

    println!("Counted {} values on {device}:", values.len());
    for total in totals.reshape([16, -1])?.sum(1)?.to_vec()? {
        println!("{total:>7} {}", "#".repeat(total as usize / 4000));
    }
    Ok(())
}
