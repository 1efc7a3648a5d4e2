//! Functions of arrays, such as the levels of a book. Only the elements that a formula uses become nodes.

use std::rc::Rc;

use super::{Call, Function, of_arrays};
use crate::formula::aggregates::Aggregate;
use crate::formula::aggregates::Pairs;
use crate::formula::graph::{Graph, Groups, Node};
use crate::formula::lower::{Operand, Value};
use crate::formula::{Checked, columns, math};

/// As many as the deepest book has levels.
const MAX_WEIGHTS: usize = 5000;

const MAX_DEPTH: usize = 64;

pub const FUNCTIONS: &[Function] = &[
    of_arrays("array_extract(array, index)", extract),
    of_arrays("weighted_sum(array, weights)", |call| weigh(call, dot)),
    of_arrays("array_wavg(array, weights)", |call| weigh(call, weighted_mean)),
    of_arrays("generate_weights(n, decay)", generate_weights),
    of_arrays("array_sum(array, n)", |call| leading(call, |levels| total(levels.map(|[x]| x)))),
    of_arrays("array_max(array, n)", |call| leading(call, |levels| levels.map(|[x]| x).fold(f64::NAN, greater))),
    of_arrays("array_dot(a, b, n)", |call| leading(call, dot)),
    of_arrays("array_slope(y, x, n)", |call| leading(call, slope)),
    of_arrays("array_cumsum(array)", cumsum),
    of_arrays("sweep_price(prices, sizes, size)", sweep_price),
];

pub struct Array {
    pub len: usize,
    depth: usize,
    elements: Elements,
}

enum Elements {
    Constants(Vec<f64>),
    Nodes(Vec<Node>),
    /// A function of numbers, applied to arguments of which some are arrays.
    Mapped(&'static Function, Vec<Operand>),
}

fn array(len: usize, depth: usize, elements: Elements) -> Value {
    Value::Array(Rc::new(Array { len, depth, elements }))
}

/// `function` applied element by element, if any argument is an array. The result is as long as the shortest.
pub(super) fn mapped(function: &'static Function, arguments: &[Operand]) -> Checked<Option<Value>> {
    let Some(len) = arguments.iter().filter_map(Operand::array_len).min() else { return Ok(None) };
    let mut depth = 1;
    for argument in arguments {
        if let Value::Array(inner) = &argument.value {
            depth = depth.max(inner.depth + 1);
        }
        if depth > MAX_DEPTH {
            return Err(argument.fault(format!("more than {MAX_DEPTH} operations on arrays build on each other")));
        }
    }
    Ok(Some(array(len, depth, Elements::Mapped(function, arguments.to_vec()))))
}

/// Anything but an array stands for each element.
fn element(operand: &Operand, index: usize, graph: &mut Graph) -> Checked<Operand> {
    let value = match &operand.value {
        Value::Column(column) if column.len.is_some() => Value::Number(columns::load(graph, column, index)),
        Value::Array(array) => match &array.elements {
            Elements::Constants(values) => Value::Number(graph.constant(values[index])),
            Elements::Nodes(nodes) => Value::Number(nodes[index]),
            Elements::Mapped(function, arguments) => {
                let arguments = arguments.iter().map(|argument| element(argument, index, graph));
                function.call(&arguments.collect::<Checked<Vec<_>>>()?, &operand.span, graph)?
            }
        },
        other => other.clone(),
    };
    Ok(Operand { value, span: operand.span.clone() })
}

fn len(call: &Call, argument: usize) -> Checked<usize> {
    call.arguments[argument].array_len().ok_or_else(|| call.arguments[argument].fault("expected an array"))
}

/// The length of the shortest of the first `arrays` arguments.
fn shortest(call: &Call, arrays: usize) -> Checked<usize> {
    (0..arrays).try_fold(usize::MAX, |least, argument| Ok(least.min(len(call, argument)?)))
}

/// The first `len` elements of the first `N` arguments.
fn levels<const N: usize>(call: &mut Call, len: usize) -> Checked<Vec<[Node; N]>> {
    let mut nodes = Vec::new();
    for index in 0..len {
        for argument in &call.arguments[..N] {
            nodes.push(element(argument, index, call.graph)?.number(call.graph)?);
        }
    }
    Ok(nodes.as_chunks().0.to_vec())
}

fn fold<const N: usize>(
    call: &mut Call,
    len: usize,
    function: impl Fn(Groups<N>) -> f64 + Send + Sync + 'static,
) -> Checked<Value> {
    let levels = levels(call, len)?;
    Ok(Value::Number(call.graph.fold(call.name, &levels, function)))
}

/// A function of `N` arrays and a number of levels.
fn leading<const N: usize>(
    call: &mut Call,
    function: impl Fn(Groups<N>) -> f64 + Send + Sync + 'static,
) -> Checked<Value> {
    let len = call.whole(N, "the number of levels", 1..=shortest(call, N)?)?;
    fold(call, len, function)
}

fn weigh(call: &mut Call, function: impl Fn(Groups<2>) -> f64 + Send + Sync + 'static) -> Checked<Value> {
    let (values, weights) = (len(call, 0)?, len(call, 1)?);
    if weights > values {
        return Err(call.arguments[1].fault(format!("{weights} weights are too many for an array of {values}")));
    }
    fold(call, weights, function)
}

fn extract(call: &mut Call) -> Checked<Value> {
    let index = call.whole(1, "an index into this array", 0..=len(call, 0)? - 1)?;
    Ok(element(&call.arguments[0], index, call.graph)?.value)
}

#[inline(always)]
fn total(values: impl Iterator<Item = f64>) -> f64 {
    values.reduce(|sum, value| sum + value).unwrap_or(f64::NAN)
}

/// `a` may be null.
fn greater(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

fn dot(levels: Groups<2>) -> f64 {
    total(levels.map(|[a, b]| a * b))
}

fn weighted_mean(levels: Groups<2>) -> f64 {
    let (sum, weights) = levels.fold((0.0, 0.0), |(sum, weights), [x, weight]| (sum + x * weight, weights + weight));
    sum / math::finite(weights)
}

fn slope(levels: Groups<2>) -> f64 {
    let statistics = levels.fold(Pairs::empty(), |pairs, level| pairs.merge(Pairs::of(level))).statistics();
    statistics[Pairs::PRODUCTS] / statistics[Pairs::SECOND_SCATTER]
}

fn cumsum(call: &mut Call) -> Checked<Value> {
    let (mut sum, mut sums) = (call.graph.constant(0.0), Vec::new());
    for [x] in levels(call, len(call, 0)?)? {
        let next = call.graph.map("sum of known", [sum, x], |[sum, x]| if x.is_nan() { sum } else { sum + x });
        sums.push(call.graph.map("sum", [sum, x], |[sum, x]| sum + x));
        sum = next;
    }
    Ok(array(sums.len(), 0, Elements::Nodes(sums)))
}

fn sweep_price(call: &mut Call) -> Checked<Value> {
    call.number(2)?;
    fold(call, shortest(call, 2)?, |levels| {
        let (mut filled, mut cost, mut best) = (0.0, 0.0, None);
        for [price, size, wanted] in levels {
            // Costs are counted from the best price, so that a fill within its level gives exactly that price.
            let best = *best.get_or_insert(price);
            // Sizes are decimals, whose rounded sum may fall just short of a size that they do fill.
            if wanted > 0.0 && filled + size >= wanted * (1.0 - 1e-12) {
                return best + (cost + (price - best) * (wanted - filled)) / wanted;
            }
            (filled, cost) = (filled + size, cost + (price - best) * size);
        }
        f64::NAN
    })
}

fn generate_weights(call: &mut Call) -> Checked<Value> {
    let len = call.whole(0, "the number of weights", 1..=MAX_WEIGHTS)?;
    let decay = call.constant(1, "a decay", 0.0..=1.0)?;
    let weights = std::iter::successors(Some(1.0), |weight| Some(weight * decay)).take(len);
    Ok(array(len, 0, Elements::Constants(weights.collect())))
}
