//! Arrays as text, against what NumPy prints. `numpy/printing.py` makes the corpus.

use approx::{abs_diff_eq, relative_eq};
use ndcuda::ndarray::array;
use ndcuda::npy;
use ndcuda::prelude::*;

use crate::Outcome;

cases!(text_is_numpys, large_arrays_show_their_edges, arrays_compare_approximately);

fn text_is_numpys(device: &Device) -> Outcome {
    let (file, mut wrong) = (tempfile::NamedTempFile::new()?, String::new());
    for line in include_str!("../numpy/printing.jsonl").lines() {
        let (contents, expected): (String, String) = serde_json::from_str(line)?;
        std::fs::write(&file, hex::decode(contents)?)?;
        let array = npy::load_dyn(&file, device)?;
        if array.to_string() != expected {
            wrong += &format!("{}:\n{array}\nis not\n{expected}\n", array.dtype());
        }
    }
    assert!(wrong.is_empty(), "{wrong}");
    Ok(())
}

fn large_arrays_show_their_edges(device: &Device) -> Outcome {
    let x = device.arange(0, 2000, 1)?;
    assert_eq!(x.view().flip(0)?.to_string(), "[1999 1998 1997 ...    2    1    0]");
    let rows = [
        "[[   0    1]",
        " [   2    3]",
        " [   4    5]",
        " ...",
        " [1994 1995]",
        " [1996 1997]",
        " [1998 1999]]",
    ];
    assert_eq!(x.view().reshape([-1, 2])?.to_string(), rows.join("\n"));
    // No host could hold this one.
    assert_eq!(x.view().index(7)?.broadcast_to(1usize << 50)?.to_string(), "[7 7 7 ... 7 7 7]");
    Ok(())
}

fn arrays_compare_approximately(device: &Device) -> Outcome {
    let x = device.to_device(&[1.0f32, 1000.0])?;
    assert!(x == array![1.0, 1000.0] && x != array![[1.0, 1000.0]] && x == x.view());
    assert!(
        abs_diff_eq!(x, array![1.0, 1000.5], epsilon = 0.6)
            && !abs_diff_eq!(x, array![1.0, 1000.5], epsilon = 0.4)
    );
    assert!(
        relative_eq!(x, array![1.0, 1000.5], max_relative = 1e-3)
            && !relative_eq!(x, array![1.5, 1000.0], max_relative = 1e-3)
    );
    assert!(!abs_diff_eq!(device.full(1, f32::NAN)?, array![f32::NAN], epsilon = 1.0));
    assert!(!abs_diff_eq!(device.full(1, 1i64 << 60)?, array![(1 << 60) + 100], epsilon = 99.0));
    Ok(())
}
