//! A call's arguments, checked and converted to what its function needs.

use std::ops::RangeInclusive;

use crate::formula::Checked;
use crate::formula::graph::{Graph, Node};
use crate::formula::history::Window;
use crate::formula::lower::{Operand, Value};

/// The longest window or lag.
pub const MAX_ROWS: usize = 1_000_000;

pub struct Call<'a> {
    pub name: &'a str,
    /// As many as the function's signature has.
    pub arguments: &'a [Operand],
    pub graph: &'a mut Graph,
}

impl Call<'_> {
    pub fn number(&mut self, index: usize) -> Checked<Node> {
        self.arguments[index].number(self.graph)
    }

    /// The first `N` arguments.
    pub fn numbers<const N: usize>(&mut self) -> Checked<[Node; N]> {
        let nodes = (0..N).map(|index| self.number(index)).collect::<Checked<Vec<_>>>()?;
        Ok(std::array::from_fn(|index| nodes[index]))
    }

    /// A pure function of the first `N` arguments, which sees nulls as NaN.
    pub fn map<const N: usize>(
        &mut self,
        function: impl Fn([f64; N]) -> f64 + Send + Sync + 'static,
    ) -> Checked<Value> {
        let inputs = self.numbers()?;
        Ok(Value::Number(self.graph.map(self.name, inputs, function)))
    }

    /// Folds the arguments with an operation to which their order makes no difference, so `a + b` is `b + a`.
    pub fn commute(&mut self, operation: impl Fn([f64; 2]) -> f64 + Copy + Send + Sync + 'static) -> Checked<Value> {
        let mut result = self.number(0)?;
        for index in 1..self.arguments.len() {
            let mut inputs = [result, self.number(index)?];
            inputs.sort_by_key(|input| input.fingerprint);
            result = self.graph.map(self.name, inputs, operation);
        }
        Ok(Value::Number(result))
    }

    pub fn constant(&mut self, index: usize, what: &str, range: RangeInclusive<f64>) -> Checked<f64> {
        let message = match self.number(index)?.constant {
            Some(value) if range.contains(&value) => return Ok(value),
            Some(value) => {
                let found = if value.is_nan() { "null".to_owned() } else { value.to_string() };
                format!("{what} must be from {} to {}, not {found}", range.start(), range.end())
            }
            None => format!("{what} must be a constant"),
        };
        Err(self.arguments[index].fault(message))
    }

    pub fn whole(&mut self, index: usize, what: &str, range: RangeInclusive<usize>) -> Checked<usize> {
        let value = self.constant(index, what, *range.start() as f64..=*range.end() as f64)?;
        if value.fract() != 0.0 {
            return Err(self.arguments[index].fault(format!("{what} must be a whole number, not {value}")));
        }
        Ok(value as usize)
    }

    /// The last argument, as a number of rows or a duration.
    pub fn extent(&mut self, what: &str, rows: RangeInclusive<usize>) -> Checked<Window> {
        let index = self.arguments.len() - 1;
        let message = match &self.arguments[index].value {
            Value::Duration(_) if self.graph.program.time_word.is_none() => "this input has no `event_time`".to_owned(),
            Value::Duration(span @ 1..) => return Ok(Window::Duration(*span)),
            Value::Duration(_) => format!("{what} must be longer than 0"),
            Value::Text(text) => format!("`{text:.40}` is not a duration such as 250ms, 1s or 5m, of up to a year"),
            _ => return self.whole(index, what, rows).map(Window::Rows),
        };
        Err(self.arguments[index].fault(message))
    }

    pub fn window(&mut self) -> Checked<Window> {
        self.extent("a window", 1..=MAX_ROWS)
    }
}
