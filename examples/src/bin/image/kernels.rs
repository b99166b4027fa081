use ndcuda::kernel::*;

/// Draws a disc, orange on blue.
#[kernel]
pub fn draw(image: ViewMut<[u8; 3], 2>, radius: usize) {
    let [height, width] = image.shape();
    image.fill_with(|[y, x]| {
        let inside = y.abs_diff(height / 2).pow(2) + x.abs_diff(width / 2).pow(2) < radius * radius;
        if inside { [255, 160, 0] } else { [0, 0, 90] }
    });
}

#[ufunc]
pub fn brightness(colour: [u8; 3]) -> f32 {
    0.299 * f32::from(colour[0]) + 0.587 * f32::from(colour[1]) + 0.114 * f32::from(colour[2])
}

/// Sobel's operator, for all but the border.
#[kernel]
pub fn find_edges(grey: View<f32, 2>, edges: ViewMut<u8, 2>) {
    edges.fill_with(|[y, x]| {
        let at = |dy: usize, dx: usize| grey[(y + dy, x + dx)];
        let across = at(0, 2) + 2.0 * at(1, 2) + at(2, 2) - (at(0, 0) + 2.0 * at(1, 0) + at(2, 0));
        let down = at(2, 0) + 2.0 * at(2, 1) + at(2, 2) - (at(0, 0) + 2.0 * at(0, 1) + at(0, 2));
        (across * across + down * down).sqrt() as u8
    });
}
