//! The command line of every example.

#![allow(dead_code, reason = "each example uses a part")]

pub mod matrices;

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::process::ExitCode;
use std::str::FromStr;

pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Prints `help` if asked to, and else runs the example and reports its error.
pub fn main(help: &str, run: fn(Options) -> Result) -> ExitCode {
    let mut arguments = pico_args::Arguments::from_env();
    if arguments.contains(["-h", "--help"]) {
        println!(
            "{help}\n\nIt runs on a GPU if there is one. KERNEL_DEVICE=cpu, cuda, amd, check or gfx1100 chooses."
        );
        return ExitCode::SUCCESS;
    }
    match run(Options(arguments)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

pub struct Options(pico_args::Arguments);

impl Options {
    pub fn number<T>(&mut self, name: &'static str, default: T, range: RangeInclusive<T>) -> Result<T>
    where
        T: FromStr<Err: Display> + PartialOrd + Display,
    {
        match self.0.opt_value_from_str(name).map_err(|error| format!("{name}: {error}"))? {
            Some(value) if range.contains(&value) => Ok(value),
            Some(value) => {
                Err(format!("{name} is {value}; it goes from {} to {}", range.start(), range.end()).into())
            }
            None => Ok(default),
        }
    }

    /// The paths that are left once the options have been read.
    pub fn paths(self) -> Result<Vec<PathBuf>> {
        let words = self.0.finish();
        match words.iter().find(|word| word.as_encoded_bytes().starts_with(b"-")) {
            Some(option) => Err(format!("there is no option {}; see --help", option.display()).into()),
            None => Ok(words.into_iter().map(PathBuf::from).collect()),
        }
    }

    /// Refuses anything that is left once the options have been read.
    pub fn finish(self) -> Result {
        self.paths()?
            .first()
            .map_or(Ok(()), |word| Err(format!("{} is not an option; see --help", word.display()).into()))
    }

    /// The one path that is left, or `default`.
    pub fn path_or(self, default: &str) -> Result<PathBuf> {
        match &self.paths()?[..] {
            [] => Ok(default.into()),
            [path] => Ok(path.clone()),
            _ => Err("give one path; see --help".into()),
        }
    }
}

/// Writes rows of RGB pixels, in the format that the path's extension names.
pub fn save(path: &std::path::Path, pixels: &[[u8; 3]], width: usize) -> Result {
    let (width, height) = (width as u32, (pixels.len() / width) as u32);
    let saved = image::save_buffer(path, pixels.as_flattened(), width, height, image::ColorType::Rgb8);
    saved.map_err(|error| format!("cannot write {}: {error}", path.display()))?;
    println!("wrote {}", path.display());
    Ok(())
}

/// Compares some elements of `results` with what the host computes for them.
pub fn spot_check<T: PartialEq + std::fmt::Debug>(results: &[T], on_host: impl Fn(usize) -> T) -> Result {
    let spots = (0..results.len()).step_by((results.len() / 500) | 1);
    if let Some(i) = spots.clone().find(|&i| results[i] != on_host(i)) {
        return Err(format!("element {i} is {:?}, but {:?} on the host", results[i], on_host(i)).into());
    }
    println!("{} spot checks match plain Rust on the host, bit for bit", spots.count());
    Ok(())
}
