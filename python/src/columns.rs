//! Columns from and to Python's values.

use crate::PipelineError;
use numpy::{PyArray1, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyList, PyString, PyTuple};
use pyo3::{IntoPyObjectExt, intern};
use resflow::operators::{Symbol, TreeBuilder, Vectors};
use resflow::{Column, Field, Rows, Type};

/// The values of a NumPy array, which stays alive with it.
struct Loan {
    _array: Py<PyAny>,
    values: &'static [f32],
}

impl AsRef<[f32]> for Loan {
    fn as_ref(&self) -> &[f32] {
        self.values
    }
}

impl Loan {
    #[expect(unsafe_code, reason = "it saves a copy of the whole input")]
    fn new(array: &PyReadonlyArray2<f32>) -> PyResult<Self> {
        let values = array.as_slice().ok().filter(|_| array.is_c_contiguous());
        let values = values.ok_or_else(|| PipelineError::new_err("the array is not contiguous"))?;
        // SAFETY: NumPy neither frees nor moves the buffer of an array to which there is another reference, and the slice
        // is only handed out for as long as the loan, which holds one. As with NumPy's own functions that release the
        // interpreter lock, the caller must not write to the array while a call reads it.
        let values = unsafe { std::slice::from_raw_parts(values.as_ptr(), values.len()) };
        Ok(Self { _array: array.as_any().clone().unbind(), values })
    }
}

pub(crate) fn kind(name: &str) -> PyResult<Type> {
    let found = Type::ALL.iter().find(|&&kind| kind != Type::ClassScores && kind.to_string() == name);
    found.copied().ok_or_else(|| {
        PipelineError::new_err(format!(
            "there is no type `{name}`; there are number, symbol, text, time, vector and tree"
        ))
    })
}

fn symbol(value: &Bound<PyAny>) -> PyResult<Symbol> {
    Ok(if let Ok(text) = value.cast::<PyString>() {
        text.to_str()?.into()
    } else if value.is_none() {
        Symbol::default()
    } else if let Ok(number) = value.cast::<PyFloat>() {
        Column::from(number.value()).symbol(0)
    } else if ["NAType", "NaTType"].contains(&value.get_type().name()?.to_str()?) {
        // pandas' own markers are told by name, so that it need not be installed.
        Symbol::default()
    } else {
        value.str()?.to_str()?.into()
    })
}

/// A tuple is a label with its children, a text is parsed, and a dict or a list is a JSON document.
fn add_tree(value: &Bound<PyAny>, builder: &mut TreeBuilder) -> PyResult<()> {
    if !value.is_instance_of::<PyTuple>() {
        let is_document = value.is_instance_of::<PyDict>() || value.is_instance_of::<PyList>();
        let text = if is_document {
            symbol(&value.py().import("json")?.call_method1("dumps", (value,))?)
        } else {
            symbol(value)
        };
        return builder.parse_row(&text?).map_err(|error| PipelineError::new_err(error.message));
    }
    // `None` closes a node.
    let mut waiting = vec![Some(value.clone())];
    while let Some(next) = waiting.pop() {
        let Some(node) = next else {
            builder.close();
            continue;
        };
        let Ok(tuple) = node.cast::<PyTuple>() else {
            builder.leaf(label(&node)?);
            continue;
        };
        builder.open(label(&tuple.get_item(0).unwrap_or(node.clone()))?);
        waiting.push(None);
        waiting.extend(tuple.iter().skip(1).rev().map(Some));
    }
    builder.end_row();
    Ok(())
}

fn label(value: &Bound<PyAny>) -> PyResult<Symbol> {
    match value.is_instance_of::<PyTuple>() || value.is_instance_of::<PyList>() || value.is_instance_of::<PyDict>() {
        true => Err(PipelineError::new_err("a node is written (label, child, child, …)")),
        false => symbol(value),
    }
}

fn placed(py: Python, place: String, error: PyErr) -> PyErr {
    PipelineError::new_err(format!("{place}: {}", error.value(py)))
}

/// A column of what `resflow._tables` has prepared for its type.
pub(crate) fn from_values(name: &str, kind: Type, values: &Bound<PyAny>) -> PyResult<(Field, Column)> {
    let column = match kind {
        Type::Number => Column::Numbers(values.extract::<PyReadonlyArray1<f64>>()?.as_array().to_vec()),
        Type::Time => Column::Times(values.extract::<PyReadonlyArray1<i64>>()?.as_array().to_vec()),
        Type::Vector => {
            let array = values.extract::<PyReadonlyArray2<f32>>()?;
            Column::Vectors(Vectors::borrowed(array.shape()[1], Loan::new(&array)?))
        }
        Type::Tree => {
            let (mut builder, mut trees) = (TreeBuilder::default(), Vec::new());
            for (row, value) in values.cast::<PyList>()?.iter().enumerate() {
                add_tree(&value, &mut builder)
                    .map_err(|error| placed(values.py(), format!("`{name}`, row {row}"), error))?;
            }
            builder.finish(&mut trees);
            Column::Trees(trees)
        }
        _ => {
            let list = values.cast::<PyList>()?;
            let mut symbols = Vec::with_capacity(list.len());
            list.iter().try_for_each(|value| symbol(&value).map(|symbol| symbols.push(symbol)))?;
            Column::Symbols(symbols)
        }
    };
    Ok((Field { width: column.layout().1, ..Field::new(name, kind) }, column))
}

/// A column of one value.
#[inline]
pub(crate) fn from_value(field: &Field, value: &Bound<PyAny>) -> PyResult<Column> {
    match value.cast_exact::<PyFloat>() {
        Ok(number) if field.kind == Type::Number => Ok(number.value().into()),
        _ => from_other_value(field, value),
    }
}

fn from_other_value(field: &Field, value: &Bound<PyAny>) -> PyResult<Column> {
    let quick = match field.kind {
        _ if value.is_none() => Some(missing(field, 1)),
        Type::Number => value.extract::<f64>().ok().map(Column::from),
        Type::Symbol | Type::Text if value.is_instance_of::<PyString>() => Some(Column::Symbols(vec![symbol(value)?])),
        Type::Vector => {
            let doubles =
                || Some(value.extract::<PyReadonlyArray1<f64>>().ok()?.as_array().iter().map(|&x| x as f32).collect());
            let values = doubles().or_else(|| Some(value.extract::<PyReadonlyArray1<f32>>().ok()?.as_array().to_vec()));
            values.map(|values: Vec<f32>| Column::Vectors(Vectors::new(values.len(), values)))
        }
        _ => None,
    };
    quick.map(Ok).unwrap_or_else(|| {
        let (py, arguments) = (value.py(), (&field.name, field.kind.to_string(), [value]));
        let prepared = py.import(intern!(py, "resflow._tables"))?.call_method1(intern!(py, "prepared"), arguments)?;
        Ok(from_values(&field.name, field.kind, &prepared)?.1)
    })
}

/// The column with each of `markers` as a missing value.
pub(crate) fn without(markers: &[String], mut column: Column) -> Column {
    for marker in markers {
        match (&mut column, marker.parse::<f64>()) {
            (Column::Numbers(values), Ok(marker)) => {
                values.iter_mut().filter(|value| **value == marker).for_each(|value| *value = f64::NAN)
            }
            (Column::Symbols(values), _) => {
                values.iter_mut().filter(|value| *value == marker).for_each(|value| *value = Symbol::default())
            }
            _ => {}
        }
    }
    column
}

pub(crate) fn missing(field: &Field, rows: usize) -> Column {
    let mut column = field.column(rows);
    column.push_missing(rows);
    column
}

fn text<'py>(py: Python<'py>, column: &Column, row: usize) -> Bound<'py, PyAny> {
    if column.is_missing(row) { py.None().into_bound(py) } else { PyString::new(py, &column.symbol(row)).into_any() }
}

/// Numbers and vectors hand their memory over. Class scores become an array for each class.
fn to_array(py: Python<'_>, column: Column) -> PyResult<Bound<'_, PyAny>> {
    let rows = column.len();
    Ok(match column {
        Column::Numbers(values) => PyArray1::from_vec(py, values).into_any(),
        Column::Times(values) => PyArray1::from_vec(py, values).call_method1("view", ("datetime64[us]",))?,
        Column::Vectors(vectors) => {
            let shape = [rows, vectors.width];
            PyArray1::from_vec(py, vectors.into_rows()).reshape(shape)?.into_any()
        }
        Column::ClassScores(scores) => {
            let mut by_class = std::collections::BTreeMap::<&str, Vec<f32>>::new();
            for row in 0..rows {
                scores
                    .row(row)
                    .iter()
                    .for_each(|(class, score)| by_class.entry(class).or_insert_with(|| vec![0.0; rows])[row] = *score);
            }
            let arrays = by_class.into_iter().map(|(class, scores)| (class, PyArray1::from_vec(py, scores)));
            pyo3::types::IntoPyDict::into_py_dict(arrays, py)?.into_any()
        }
        Column::Symbols(ref symbols) => {
            // Rows with the same category share one object.
            let mut made = foldhash::HashMap::default();
            let object = |(row, symbol)| match made.get(symbol) {
                Some(object) => Py::clone_ref(object, py),
                None if made.len() > 1 << 16 => text(py, &column, row).unbind(),
                None => made.entry(symbol).or_insert(text(py, &column, row).unbind()).clone_ref(py),
            };
            PyArray1::from_iter(py, symbols.iter().enumerate().map(object)).into_any()
        }
        Column::Trees(_) => PyArray1::from_iter(py, (0..rows).map(|row| text(py, &column, row).unbind())).into_any(),
    })
}

pub(crate) fn to_arrays(py: Python<'_>, rows: Rows) -> PyResult<Bound<'_, PyDict>> {
    let arrays = PyDict::new(py);
    rows.into_iter().try_for_each(|(name, column)| arrays.set_item(name, to_array(py, column)?)).map(|()| arrays)
}

/// The value of a column that has one row.
pub(crate) fn to_value(py: Python<'_>, column: Column) -> PyResult<Bound<'_, PyAny>> {
    match column {
        Column::Numbers(values) => values[0].into_bound_py_any(py),
        Column::Vectors(vectors) => Ok(PyArray1::from_slice(py, vectors.row(0)).into_any()),
        Column::ClassScores(scores) => {
            let by_class = scores.row(0).iter().map(|(class, score)| (class.as_str(), score));
            Ok(pyo3::types::IntoPyDict::into_py_dict(by_class, py)?.into_any())
        }
        Column::Times(_) => to_array(py, column)?.get_item(0),
        Column::Symbols(_) | Column::Trees(_) => Ok(text(py, &column, 0)),
    }
}
