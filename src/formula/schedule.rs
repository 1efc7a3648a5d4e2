//! Puts a program's steps in order. Starting a batch costs as much as a simple step, so it makes few of them.

use std::any::{Any, TypeId};
use std::collections::HashMap;

use super::steps::Batch;

type Batches = Vec<Box<dyn Batch>>;

/// Steps of one type.
#[derive(Default)]
struct Kind {
    /// Those that wait for no other.
    ready: Vec<usize>,
    /// Those without a place, ready or not.
    left: usize,
}

/// Takes each step as a batch of its own, and pairs of a step and one that must come after it. Gives the batches, and
/// for each step its batch and its place there.
pub fn schedule(steps: Batches, links: impl Iterator<Item = (usize, usize)>) -> (Batches, Vec<(usize, usize)>) {
    let (mut followers, mut awaited) = (vec![Vec::new(); steps.len()], vec![0; steps.len()]);
    for (earlier, later) in links {
        followers[earlier].push(later);
        awaited[later] += 1;
    }
    let (mut numbers, mut kinds, mut kind_of) = (HashMap::<TypeId, usize>::new(), Vec::<Kind>::new(), Vec::new());
    for (step, batch) in steps.iter().enumerate() {
        let number = *numbers.entry((&**batch as &dyn Any).type_id()).or_insert(kinds.len());
        kinds.resize_with(numbers.len(), Kind::default);
        kinds[number].left += 1;
        kinds[number].ready.extend((awaited[step] == 0).then_some(step));
        kind_of.push(number);
    }

    let (mut batches, mut places) = (Batches::new(), vec![(0, 0); steps.len()]);
    let mut steps: Vec<_> = steps.into_iter().map(Some).collect();
    while let Some(kind) = readiest(&kinds) {
        let (batch, mut place) = (batches.len(), 0);
        while let Some(&step) = kinds[kind].ready.get(place) {
            let mut own = steps[step].take().expect("a step becomes ready once");
            match batches.get_mut(batch) {
                Some(batch) => batch.absorb(&mut *own),
                None => batches.push(own),
            }
            (places[step], place) = ((batch, place), place + 1);
            for &later in &followers[step] {
                awaited[later] -= 1;
                kinds[kind_of[later]].ready.extend((awaited[later] == 0).then_some(later));
            }
        }
        kinds[kind] = Kind { ready: Vec::new(), left: kinds[kind].left - place };
    }
    assert!(steps.iter().all(Option::is_none), "steps wait for each other");
    (batches, places)
}

/// The kind that has the largest share of its steps ready, and so is least likely to need another batch.
fn readiest(kinds: &[Kind]) -> Option<usize> {
    let candidates = kinds.iter().enumerate().filter(|(_, kind)| !kind.ready.is_empty());
    candidates.max_by(|(_, a), (_, b)| (a.ready.len() * b.left).cmp(&(b.ready.len() * a.left))).map(|it| it.0)
}
