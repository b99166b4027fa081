//! Shapes the tiles of a copy or a ufunc. `ndcuda_device::tile` explains the terms.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use ndcuda_device::divisor::Divisor;
use ndcuda_device::tile::{IN_FLIGHT, MAX_TERMS, Numbering, Plan, Rows, Term, Tile, spare};

use super::tuning::{
    BAND, BYTE_TILE_BYTES, MAX_GAP, MAX_THREADS, SHORT_AXIS, SPECIALISE_TILE_FROM, TILE_BYTES, WHOLE_ROW,
};
use super::{Axis, Nest};

const SECTOR: usize = 32;

/// A job in tiles, apart from where its arrays start.
pub struct Tiling {
    pub tile: Tile,
    /// The array's extents along the tile's cut axes.
    pub extents: [u64; 2],
    /// The loops over tiles, with origins of 0.
    pub tiles: Nest<4>,
    /// The shared memory that a block needs, in bytes.
    pub shared: usize,
    pub threads: u32,
}

impl Tiling {
    /// A plan for each launch, given where the destination and the source start.
    pub fn plans(&self, origins: [u64; 2]) -> impl Iterator<Item = Plan> {
        self.tiles.lattices().map(move |mut lattice| {
            (0..2).for_each(|side| lattice.origins[side] = lattice.origins[side].wrapping_add(origins[side]));
            Plan { tile: self.tile, lattice, extents: self.extents }
        })
    }
}

/// Plans tiles for `nest`, which counts words, unless either side has no rows to speak of.
pub fn plan(nest: &Nest<2>, word: usize, max_shared: usize) -> Option<Rc<Tiling>> {
    type Key = (Nest<2>, usize, usize);
    type Recent = VecDeque<(Key, Option<Rc<Tiling>>)>;
    thread_local! {
        /// Planning takes longer than a launch, and programs repeat their shapes.
        static RECENT: RefCell<Recent> = RefCell::default();
    }
    let key = (
        Nest { origins: nest.origins.map(|origin| origin % SECTOR as u64), axes: nest.axes.clone() },
        word,
        max_shared,
    );
    RECENT.with_borrow_mut(|recent| {
        if let Some((_, tiling)) = recent.iter().find(|(known, _)| *known == key) {
            return tiling.clone();
        }
        let tiling = Planner::new(&key.0, word).and_then(|planner| planner.best(max_shared)).map(Rc::new);
        recent.truncate(31);
        recent.push_front((key, tiling.clone()));
        tiling
    })
}

struct Planner<'a> {
    nest: &'a Nest<2>,
    word: usize,
    /// For each side, the axes that could make up a row, fastest first.
    chains: [Vec<usize>; 2],
}

impl<'a> Planner<'a> {
    fn new(nest: &'a Nest<2>, word: usize) -> Option<Self> {
        let chain = |side: usize, gap: usize| {
            let mut axes: Vec<_> =
                (0..nest.axes.len()).filter(|&axis| nest.axes[axis].strides[side] != 0).collect();
            axes.sort_by_key(|&axis| nest.axes[axis].strides[side].abs());
            let (all, mut span) = (axes.len(), word);
            axes.retain(|&axis| {
                let stride = nest.axes[axis].strides[side].unsigned_abs() as usize;
                let joins = stride <= span + gap;
                span += if joins { stride * (nest.axes[axis].extent - 1) } else { 0 };
                joins
            });
            (all == 0 || span >= if side == 0 { SECTOR } else { 2 * word }).then_some(axes)
        };
        Some(Self { nest, word, chains: [chain(0, 0)?, chain(1, MAX_GAP - word)?] })
    }

    fn stride(&self, side: usize, axis: usize) -> i64 {
        self.nest.axes[axis].strides[side]
    }

    /// Doubles each side's rows in turn while the tile fits, then picks its layout in shared memory.
    fn best(&self, max_shared: usize) -> Option<Tiling> {
        let long_axes = self.nest.axes.len() == 2 && self.nest.axes.iter().all(|axis| axis.extent >= 4096);
        let bytes = self.word == 1 && long_axes && self.nest.len() >= SPECIALISE_TILE_FROM;
        // Skewing adds up to an eighth.
        let budget = if bytes { BYTE_TILE_BYTES } else { TILE_BYTES }.min(max_shared * 3 / 4);
        let grow = |whole_row: usize| {
            let (mut lengths, mut best) = ([SECTOR; 2], None);
            for side in [1, 0].into_iter().cycle().take(20) {
                let extents = self.extents(lengths, whole_row);
                let size = extents.iter().product::<usize>() * self.word;
                match self.tiling(&extents, 0, 31) {
                    Some(tiling) if tiling.shared.max(size) <= budget => best = Some(extents),
                    _ => break,
                }
                lengths[side] *= 2;
            }
            best
        };
        let extents = grow(WHOLE_ROW).or_else(|| grow(0))?;
        let layouts =
            [0, 16].into_iter().flat_map(|padding| [31, 13, 12, 11, 10, 9, 8, 7].map(|skew| (padding, skew)));
        layouts
            .filter_map(|(padding, skew)| self.tiling(&extents, padding, skew))
            .min_by_key(|tiling| bank_cycles(&tiling.tile, self.word))
    }

    /// The extents of a tile whose rows are about `lengths` bytes on the two sides.
    fn extents(&self, lengths: [usize; 2], whole_row: usize) -> Vec<usize> {
        let mut extents = vec![1; self.nest.axes.len()];
        for side in [1, 0] {
            for &axis in &self.chains[side] {
                let (extent, step) =
                    (self.nest.axes[axis].extent, self.stride(side, axis).unsigned_abs() as usize);
                let wanted = lengths[side].div_ceil(step).max(extents[axis]);
                // Equal pieces of whole sectors, or the whole axis if it is not much longer.
                let unit = SECTOR >> step.trailing_zeros().min(SECTOR.ilog2());
                let piece = extent.div_ceil(extent.div_ceil(wanted)).next_multiple_of(if unit <= wanted {
                    unit
                } else {
                    1
                });
                extents[axis] = if extent <= wanted * 3 / 2 || (side == 0 && extent * step <= whole_row) {
                    extent
                } else {
                    piece.min(extent)
                };
                if extents[axis] < extent {
                    break;
                }
            }
        }
        extents
    }

    /// The axes of one side's rows: those of its chain, up to the first that the tile cuts.
    fn row_axes(&self, side: usize, extents: &[usize]) -> &[usize] {
        let chain = &self.chains[side];
        let cut = chain.iter().position(|&axis| extents[axis] < self.nest.axes[axis].extent);
        &chain[..cut.map_or(chain.len(), |cut| cut + usize::from(side == 0 || extents[chain[cut]] > 1))]
    }

    fn tiling(&self, extents: &[usize], padding: i64, skew: u32) -> Option<Tiling> {
        let (axes, word) = (&self.nest.axes, self.word);
        let (destination_row, source_row) = (self.row_axes(0, extents), self.row_axes(1, extents));
        let (a, b) = (source_row.last().copied(), *destination_row.last()?);
        let is_cut = |axis: usize| extents[axis] < axes[axis].extent;
        if (0..axes.len()).any(|axis| extents[axis] > 1 && is_cut(axis) && Some(axis) != a && axis != b) {
            return None;
        }
        // The low bits in which the addresses of a side's rows can differ from zero.
        let misalignment = |side: usize, row: &[usize]| {
            let step = |axis: usize| match row.contains(&axis) {
                true => self.stride(side, axis) * (extents[axis] * usize::from(is_cut(axis))) as i64,
                false => self.stride(side, axis),
            };
            (0..axes.len()).fold(self.nest.origins[side] as i64, |bits, axis| bits | step(axis)) as usize
                % SECTOR
        };

        let row_step = self.stride(0, b) as usize;
        let (row_size, ragged) = (extents[b] * row_step, misalignment(0, destination_row));
        let halo = (SECTOR - word).div_ceil(row_step);
        // If each source row is one step of the destination row, the halo needs only the first few.
        let across: Vec<_> = (0..axes.len())
            .filter(|axis| (extents[*axis] > 1 || *axis == b) && !source_row.contains(axis))
            .collect();
        let in_step = across.len() > 1
            && destination_row.ends_with(&across)
            && across.iter().all(|&axis| self.stride(1, axis) != 0);
        let halo_rows = in_step.then(|| (SECTOR - word).div_ceil(self.stride(0, across[0]) as usize));
        let halo_rows = halo_rows.filter(|&rows| rows <= extents[across[0]]);
        let shifted = ragged != 0
            && is_cut(b)
            && (halo * 3 <= extents[b] || (halo_rows.is_some() && row_size >= 3 * SECTOR));
        let halo_rows = halo_rows.filter(|_| shifted);
        let mut loaded = extents.to_vec();
        loaded[b] += if shifted { halo } else { 0 };

        // Source rows, and their pitches in shared memory.
        let reach = |axis: usize| self.stride(1, axis) * (loaded[axis] as i64 - 1);
        let span = |row: &[usize]| {
            row.iter().fold([0, word as i64], |[low, high], &axis| {
                [low + reach(axis).min(0), high + reach(axis).max(0)]
            })
        };
        let [low, high] = span(source_row);
        let whole_vectors = low == 0 && (misalignment(1, source_row) | high as usize).is_multiple_of(16);
        let slack = if whole_vectors { 0 } else { 15 };
        let others = |row: &[usize], last: Option<usize>| {
            let mut others: Vec<_> =
                (0..axes.len()).filter(|axis| loaded[*axis] > 1 && !row.contains(axis)).collect();
            others.sort_by_key(|&axis| (Some(axis) == last, self.stride(1, axis).abs()));
            others
        };
        let mut source_rows = if halo_rows.is_some() { across } else { others(source_row, Some(b)) };
        source_rows.retain(|&axis| self.stride(1, axis) != 0);
        let mut pitches: Vec<_> = (0..axes.len()).map(|axis| self.stride(1, axis)).collect();
        let mut size = high - low + slack + padding;
        for &axis in &source_rows {
            pitches[axis] = size + (self.stride(1, axis) - size).rem_euclid(16);
            size = pitches[axis] * loaded[axis] as i64;
        }

        let mut most_rows = source_rows.iter().map(|&axis| loaded[axis]).product::<usize>();
        if let Some(rows) = halo_rows {
            most_rows = most_rows / loaded[b] * extents[b] + rows;
            size = pitches[b] * extents[b] as i64 + pitches[source_rows[0]] * rows as i64;
        }

        let rows = |side: usize, axes: &[usize], cut: Option<usize>, bytes: usize| {
            let all =
                axes.iter().filter(|&&axis| Some(axis) != cut).map(|&axis| loaded[axis] as u32).product();
            let count = if cut.is_some_and(|cut| axes.contains(&cut)) { [0, all] } else { [all, 0] };
            let starts =
                numbering(axes.iter().map(|&axis| (loaded[axis], pitches[axis], self.stride(side, axis))))?;
            Some(Rows { count, vectors: Divisor::new(bytes.div_ceil(16) as u32), starts })
        };
        let piece = if shifted { row_size.next_multiple_of(SECTOR) } else { row_size };
        let first_piece = piece + if shifted { 16 } else { 0 };
        let along = |axis: Option<usize>, values: &[usize]| axis.map_or(1, |axis| values[axis]) as u32;
        let cuts = [a, Some(b)].map(|axis| along(axis, extents));
        let tile = Tile {
            cuts,
            halo: [along(a, &loaded) - cuts[0], along(Some(b), &loaded) - cuts[1]],
            most_rows: most_rows as u32,
            source: rows(1, &source_rows, Some(b), (high - low + slack) as usize)?,
            destination: rows(0, &others(destination_row, a), a, piece)?,
            words: numbering(destination_row.iter().map(|&axis| (loaded[axis], pitches[axis], 0)))?,
            span: span(&source_row[..source_row.len().saturating_sub(1)]).map(|end| end as i32),
            span_step: a.map_or(0, |a| self.stride(1, a) as i32),
            row_step: row_step as u32,
            sector_mask: if shifted { SECTOR as u32 - 1 } else { 0 },
            ragged: u32::from(!shifted && ragged % 16 != 0),
            first_vectors: Divisor::new(first_piece.div_ceil(16) as u32),
            origin: (-low as u32).next_multiple_of(16),
            skew,
        };
        let shared = tile.skewed((size + 3 * slack) as i32, word) as usize;
        let extents_along_cuts = [a, Some(b)].map(|axis| axis.map_or(1, |axis| axes[axis].extent as u64));
        // A block should have its whole tile in flight at once.
        let vectors = most_rows * tile.source.vectors.get() as usize;
        let threads = vectors.div_ceil(IN_FLIGHT).next_multiple_of(32).clamp(128, MAX_THREADS) as u32;
        Some(Tiling { threads, tile, extents: extents_along_cuts, tiles: self.tiles(extents, a, b), shared })
    }

    /// The loops over tiles.
    fn tiles(&self, extents: &[usize], a: Option<usize>, b: usize) -> Nest<4> {
        let loop_over = |axis: usize| {
            let (Axis { extent, strides: [to, from] }, step) = (self.nest.axes[axis], extents[axis] as i64);
            let index = |cut: Option<usize>| if cut == Some(axis) { step } else { 0 };
            Axis {
                extent: extent.div_ceil(extents[axis]),
                strides: [to * step, from * step, index(a), index(Some(b))],
            }
        };
        let axes = (0..extents.len()).map(loop_over).filter(|axis| axis.extent > 1).collect();
        walk(Nest { origins: [0; 4], axes }, [0, 1], |axis| axis.strides[3] != 0)
    }
}

/// Orders loops over tiles. The next axes of two `sides`, a destination and a source, come first, so that blocks that run
/// together carry on each other's rows. Only along an axis that `is_cut` does a block notice the edge.
pub fn walk<const K: usize>(
    mut loops: Nest<K>,
    sides: [usize; 2],
    is_cut: impl Fn(&Axis<K>) -> bool,
) -> Nest<K> {
    let first = match sides.map(|side| loops.fastest_axis(side).map(|axis| loops.axes.remove(axis))) {
        [Some(down), Some(across)] if across.extent <= SHORT_AXIS => vec![across, down],
        [Some(down), Some(across)] if down.extent > 2 * BAND && is_cut(&down) => {
            let bands = down.extent.div_ceil(BAND);
            let band = down.extent.div_ceil(bands);
            vec![
                Axis { extent: band, ..down },
                across,
                Axis { extent: bands, strides: down.strides.map(|stride| stride * band as i64) },
            ]
        }
        [down, across] => down.into_iter().chain(across).collect(),
    };
    Nest { axes: first.into_iter().chain(loops.axes).collect(), ..loops }
}

/// Numbers the indices of axes given as extent, stride in shared memory and stride in device memory.
pub fn numbering(axes: impl ExactSizeIterator<Item = (usize, i64, i64)>) -> Option<Numbering> {
    let mut numbering = Numbering::default();
    let (mut faster, mut passed) = (1u64, (0, 0));
    (axes.len() <= MAX_TERMS).then_some(())?;
    for (term, (extent, shared, global)) in numbering.terms.iter_mut().zip(axes) {
        *term = Term {
            reciprocal: (1u64 << 32).div_ceil(faster) as u32,
            shared: (shared - passed.0) as i32,
            global: global - passed.1,
        };
        (faster, passed) = (faster * extent as u64, (shared * extent as i64, global * extent as i64));
    }
    Some(numbering)
}

/// The cycles that shared memory takes to serve a few warps' vectors, on their way in and out.
fn bank_cycles(tile: &Tile, word: usize) -> usize {
    // Memory serves 128 bytes a cycle, from as many banks as that makes of the access size.
    let banks = 128 / spare(word) as u32;
    let cycles = |rows: &Rows, offset: &dyn Fn((i32, i64), u32) -> i32| {
        let warp = |warp: u32| {
            let place = |lane: u32| {
                let (row, column) = rows.vectors.div_rem(warp * banks + lane);
                tile.skewed(offset(rows.starts.offsets(tile.origin as i32, row), column), word)
                    / spare(word) as u32
            };
            let mut places: Vec<_> = (0..banks).map(place).collect();
            places.sort_unstable();
            places.dedup();
            let mut load = [0; 32];
            places.iter().for_each(|&place| load[(place % banks) as usize] += 1);
            load.into_iter().max().unwrap_or(0)
        };
        warp(0) + warp(1) + warp(5)
    };
    let scatter = cycles(&tile.source, &|(start, _), column| (start & !15) + 16 * column as i32);
    let gather = cycles(&tile.destination, &|(origin, address), column| {
        let (start, _) = tile.window(address as u32, false, u32::MAX);
        tile.words.offsets(origin, (start as u32 + 16 * column) / word as u32).0
    });
    scatter * (16 / spare(word)) + gather * (16 / word)
}
