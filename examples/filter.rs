//! Smooths a picture but keeps its edges (a bilateral filter), through a tile in shared memory.

mod common;

use std::time::Instant;

use indicatif::ProgressIterator;
use kernel_runtime::prelude::*;

use common::{Options, Result};

const HELP: &str = "\
Usage: filter [OPTIONS] INPUT [OUTPUT]

Smooths a PNG or JPEG picture but keeps its edges, by default into filtered.png. Transparency is dropped.

  --strength X  Colours about this far apart, out of 255, are mixed [25]
  --passes N    How often to filter; many passes make a painting [3]";

#[device]
const TILE: usize = 16;
#[device]
const RADIUS: usize = 4;
#[device]
const PADDED: usize = TILE + 2 * RADIUS;

/// The share that a neighbour gets, by how far it is and how different.
#[device]
fn weight(centre: [f32; 3], other: [f32; 3], dx: usize, dy: usize, strength: f32) -> f32 {
    let mut difference = 0.0;
    for channel in 0..3 {
        difference += (centre[channel] - other[channel]) * (centre[channel] - other[channel]);
    }
    let (x, y) = (dx.abs_diff(RADIUS), dy.abs_diff(RADIUS));
    math::exp(difference * (-0.5 / (strength * strength)) - (x * x + y * y) as f32 / 12.0)
}

/// The pixel `RADIUS` up and left of (`x`, `y`), or the nearest one that the picture has.
#[device]
fn padded_pixel(pixels: &[[u8; 3]], width: usize, height: usize, x: usize, y: usize) -> [f32; 3] {
    let (x, y) = (x.saturating_sub(RADIUS).min(width - 1), y.saturating_sub(RADIUS).min(height - 1));
    let [red, green, blue] = pixels[y * width + x];
    [red as f32, green as f32, blue as f32]
}

#[kernel(workgroup = (TILE, TILE))]
fn smooth(input: &[[u8; 3]], output: &mut [[u8; 3]], width: usize, height: usize, strength: f32) {
    // A plane for each channel keeps neighbouring work-items on neighbouring cells.
    let tile = shared::<[[[f32; PADDED]; PADDED]; 3]>();
    let (local, global) = (local_id(), global_id());
    for y in (local.y..PADDED).step_by(TILE) {
        for x in (local.x..PADDED).step_by(TILE) {
            let pixel =
                padded_pixel(input, width, height, workgroup_id().x * TILE + x, workgroup_id().y * TILE + y);
            [tile[0][y][x], tile[1][y][x], tile[2][y][x]] = pixel;
        }
    }
    barrier();

    let (x, y) = (local.x + RADIUS, local.y + RADIUS);
    let centre = [tile[0][y][x], tile[1][y][x], tile[2][y][x]];
    let (mut sums, mut total) = ([0.0; 3], 0.0);
    for dy in 0..=2 * RADIUS {
        for dx in 0..=2 * RADIUS {
            let (x, y) = (local.x + dx, local.y + dy);
            let other = [tile[0][y][x], tile[1][y][x], tile[2][y][x]];
            let weight = weight(centre, other, dx, dy, strength);
            total += weight;
            for channel in 0..3 {
                sums[channel] += weight * other[channel];
            }
        }
    }
    if global.x < width && global.y < height {
        for channel in 0..3 {
            output[global.y * width + global.x][channel] = (sums[channel] / total + 0.5) as u8;
        }
    }
}

fn main() -> std::process::ExitCode {
    common::main(HELP, run)
}

fn run(mut options: Options) -> Result {
    let (strength, passes) =
        (options.number("--strength", 25.0, 1.0..=1000.0)?, options.number("--passes", 3, 1..=1000)?);
    let (input, output) = match &options.paths()?[..] {
        [input] => (input.clone(), "filtered.png".into()),
        [input, output] => (input.clone(), output.clone()),
        _ => return Err("give a picture to filter; see --help".into()),
    };
    let picture = open(&input).map_err(|error| format!("cannot read {}: {error}", input.display()))?;
    let (width, height) = (picture.width() as usize, picture.height() as usize);

    let device = Device::best()?;
    let mut before = device.zeros::<[u8; 3]>(width * height)?;
    let mut after = device.buffer(picture.as_raw().as_chunks::<3>().0)?;
    let start = Instant::now();
    for _ in (0..passes).progress() {
        std::mem::swap(&mut before, &mut after);
        smooth.launch((width, height), (&before, &after, width, height, strength))?;
    }
    println!(
        "{passes} passes over {width} × {height} pixels in {:.1?} on {}",
        start.elapsed(),
        device.name()
    );

    let (before, after) = (before.to_vec()?, after.to_vec()?);
    common::spot_check(&after, |i| {
        let at = |dx, dy| padded_pixel(&before, width, height, i % width + dx, i / width + dy);
        let window = (0..=2 * RADIUS).flat_map(|dy| (0..=2 * RADIUS).map(move |dx| (dx, dy)));
        let terms =
            window.map(|(dx, dy)| (weight(at(RADIUS, RADIUS), at(dx, dy), dx, dy, strength), at(dx, dy)));
        let total: f32 = terms.clone().map(|(weight, _)| weight).sum();
        [0, 1, 2].map(|channel| {
            (terms.clone().map(|(weight, pixel)| weight * pixel[channel]).sum::<f32>() / total + 0.5) as u8
        })
    })?;
    common::save(&output, &after, width)
}

/// Reads a picture by its content, whatever its name, and turns it the way that the camera was held.
fn open(path: &std::path::Path) -> Result<image::RgbImage> {
    use image::ImageDecoder;

    let mut decoder = image::ImageReader::open(path)?.with_guessed_format()?.into_decoder()?;
    let orientation = decoder.orientation()?;
    let mut picture = image::DynamicImage::from_decoder(decoder)?;
    picture.apply_orientation(orientation);
    Ok(picture.into_rgb8())
}
