//! A reservoir's weights as a folder of Matrix Market files.

use crate::{Error, Result};
use atomic_write_file::AtomicWriteFile;
use resflow_models::matrix::Sparse;
use resflow_models::reservoir::LayerWeights;
use std::fmt::Display;
use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};

/// The input, recurrent and bias files of a layer.
fn files(folder: &Path, layer: usize) -> [PathBuf; 3] {
    let suffix = if layer == 0 { String::new() } else { (layer + 1).to_string() };
    ["Win", "W", "bias"].map(|name| folder.join(format!("{name}{suffix}.mtx")))
}

fn unreadable(path: &Path, cause: impl Display) -> Error {
    Error::new(format!("cannot import `{}`: {cause}", path.display())).at("import")
}

/// Checks each file's first lines against the shape that is needed, and returns the files.
///
/// This also guards sprs, which waits for ever on a file that ends early and trusts the declared count of entries.
pub(super) fn check(folder: &Path, layers: usize, units: usize, inputs: usize) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for layer in 0..layers {
        let columns = [if layer == 0 { inputs } else { units }, units, 1];
        for (index, (path, columns)) in files(folder, layer).into_iter().zip(columns).enumerate() {
            if index == 2 && !path.exists() {
                continue;
            }
            let file = File::open(&path).map_err(|error| unreadable(&path, error))?;
            let (mut lines, mut filled) = (BufReader::new(file).lines().map_while(Result::ok), 0);
            if !lines.next().is_some_and(|banner| banner.to_lowercase().contains("matrix coordinate real")) {
                let help = "in SciPy, write `coo_matrix(weights, dtype=float)` with `mmwrite`".to_owned();
                return Err(
                    unreadable(&path, "it is not a Matrix Market file of the `coordinate real` kind").help(help)
                );
            }
            let size_line = lines.find(|line| !line.starts_with('%')).unwrap_or_default();
            let size: Vec<usize> = size_line.split_whitespace().map_while(|word| word.parse().ok()).collect();
            lines.for_each(|line| filled += usize::from(!line.trim().is_empty()));
            match size[..] {
                [height, width, _] if (height, width) != (units, columns) => {
                    let error =
                        unreadable(&path, format!("it is {height} × {width}, but this node needs {units} × {columns}"));
                    return Err(error.help((height != units).then(|| format!("set `units = {height}`"))));
                }
                [_, _, entries] if entries == filled => found.push(path),
                [_, _, entries] => {
                    return Err(unreadable(&path, format!("it declares {entries} entries and has {filled}")));
                }
                _ => return Err(unreadable(&path, "the line with its size is missing")),
            }
        }
    }
    Ok(found)
}

/// Reads files that have passed [`check`].
pub(super) fn read(folder: &Path, layers: usize) -> Result<Vec<LayerWeights>> {
    let matrix = |path: &Path| -> Result<Sparse> {
        let read = std::panic::catch_unwind(|| sprs::io::read_matrix_market::<f32, usize, _>(path));
        let entries = read.map_err(|_| unreadable(path, "an entry lies outside the matrix"))?;
        let matrix = entries.map_err(|error| unreadable(path, error))?.to_csr();
        match matrix.data().iter().find(|weight| weight.is_nan() || weight.abs() > 1e9) {
            Some(weight) => Err(unreadable(path, format!("it has the weight {weight}"))),
            None => Ok(matrix),
        }
    };
    let layer = |layer| {
        let [input, recurrent, bias] = files(folder, layer);
        let recurrent = matrix(&recurrent)?;
        let bias =
            if bias.exists() { matrix(&bias)?.to_dense().into_iter().collect() } else { vec![0.0; recurrent.rows()] };
        Ok(LayerWeights { input: matrix(&input)?, recurrent, bias })
    };
    (0..layers).map(layer).collect()
}

pub(super) fn write(folder: &Path, layers: &[LayerWeights]) -> Result<()> {
    let write_all = || -> std::io::Result<()> {
        std::fs::create_dir_all(folder)?;
        for (index, layer) in layers.iter().enumerate() {
            let units = layer.bias.len();
            let bias = Sparse::new((units, 1), (0..=units).collect(), vec![0; units], layer.bias.clone());
            for (path, matrix) in files(folder, index).iter().zip([&layer.input, &layer.recurrent, &bias]) {
                let mut file = BufWriter::new(AtomicWriteFile::open(path)?);
                sprs::io::write_matrix_market_to_bufwrite(&mut file, matrix)?;
                file.flush()?;
                file.into_inner()?.commit()?;
            }
        }
        Ok(())
    };
    write_all().map_err(|error| Error::new(format!("cannot export to `{}`: {error}", folder.display())).at("export"))
}
