//! Functions of arrays, such as the levels of a book.

use std::sync::Arc;

use tickwell_tables::Column;

use super::{Call, Function, native};
use crate::formula::lower::{Operand, Value};
use crate::formula::{Checked, columns, math};

/// As many as the deepest book has levels.
const MAX_WEIGHTS: usize = 5000;

pub const FUNCTIONS: &[Function] = &[
    native("array_extract(array, index)", extract),
    native("weighted_sum(array, weights)", |call| weigh(call, |sum, _| sum)),
    native("array_wavg(array, weights)", |call| weigh(call, |sum, weight| sum / math::finite(weight))),
    native("generate_weights(n, decay)", generate_weights),
];

enum Array {
    Column(Column),
    Weights(Arc<[f64]>),
}

impl Array {
    fn of(operand: &Operand) -> Checked<Self> {
        match &operand.value {
            Value::Column(column) if column.len > Some(0) => Ok(Self::Column(column.clone())),
            Value::Weights(weights) => Ok(Self::Weights(weights.clone())),
            _ => Err(operand.fault("expected an array")),
        }
    }

    fn len(&self) -> usize {
        match self {
            Self::Column(column) => column.len.unwrap_or(1),
            Self::Weights(weights) => weights.len(),
        }
    }

    fn label(&self) -> String {
        match self {
            Self::Column(column) => format!("{}[..{}]", column.name, self.len()),
            Self::Weights(weights) => format!("{weights:?}"),
        }
    }

    #[inline(always)]
    fn element(&self, row: &[u64], index: usize) -> f64 {
        match self {
            Self::Column(column) => match columns::float_word(column) {
                Some(first) => f64::from_bits(row[first + index]),
                None => columns::number(column, row, index),
            },
            Self::Weights(weights) => weights[index],
        }
    }
}

fn extract(call: &mut Call) -> Checked<Value> {
    let array = Array::of(&call.arguments[0])?;
    let index = call.whole(1, "an index into this array", 0..=array.len() - 1)?;
    Ok(Value::Number(match array {
        Array::Column(column) => columns::load(call.graph, &column, index),
        Array::Weights(weights) => call.graph.constant(weights[index]),
    }))
}

/// `finish` gets the weighted sum and the total weight of the elements that have both a value and a weight.
fn weigh(call: &mut Call, finish: impl Fn(f64, f64) -> f64 + Send + Sync + 'static) -> Checked<Value> {
    let (values, weights) = (Array::of(&call.arguments[0])?, Array::of(&call.arguments[1])?);
    let len = weights.len();
    if len > values.len() {
        return Err(call.arguments[1].fault(format!("{len} weights are too many for an array of {}", values.len())));
    }
    let label = format!("{}({}, {})", call.name, values.label(), weights.label());
    Ok(Value::Number(call.graph.read(&label, move |row| {
        (0..len)
            .map(|index| (values.element(row, index), weights.element(row, index)))
            .filter(|(value, weight)| !value.is_nan() && !weight.is_nan())
            .map(|(value, weight)| (value * weight, weight))
            .reduce(|(sum, total), (product, weight)| (sum + product, total + weight))
            .map_or(f64::NAN, |(sum, total)| finish(sum, total))
    })))
}

fn generate_weights(call: &mut Call) -> Checked<Value> {
    let len = call.whole(0, "the number of weights", 1..=MAX_WEIGHTS)?;
    let decay = call.constant(1, "a decay", 0.0..=1.0)?;
    Ok(Value::Weights(std::iter::successors(Some(1.0), |weight| Some(weight * decay)).take(len).collect()))
}
