//! Draws a picture, finds its edges, and writes them as a PNG. Usage: `image [OUT.png]`.

mod kernels;

use std::fs::File;

use kernels::{brightness, draw, find_edges};
use ndcuda::prelude::*;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args().nth(1).unwrap_or("edges.png".into());
    let (device, [height, width], radius) = (Device::auto()?, [480, 640], 200);

    let mut image = device.empty([height + 2, width + 2])?;
    draw.launch(&device, LaunchConfig::filling(image.shape()), (&mut image, radius))?;
    let (grey, mut edges) = (brightness.call((&image,))?, device.empty([height, width])?);
    find_edges.launch(&device, LaunchConfig::filling(edges.shape()), (&grey, &mut edges))?;
    let pixels = edges.to_vec()?;

    for (k, &pixel) in pixels.iter().enumerate() {
        let (y, x) = ((k / width).abs_diff(height / 2), (k % width).abs_diff(width / 2));
        let from_rim = ((x as f32).hypot(y as f32) - radius as f32).abs();
        assert!(if pixel > 0 { from_rim < 1.5 } else { from_rim > 0.5 }, "the edges are the disc's rim");
    }

    let mut png = png::Encoder::new(File::create(&path)?, width as u32, height as u32).write_header()?;
    png.write_image_data(&pixels)?;
    png.finish()?;
    println!("Found the edges on {device}, and wrote {path}");
    Ok(())
}
