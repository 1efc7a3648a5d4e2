//! Orders features so that each comes after those that it uses.

use std::ops::Range;

use super::Fault;

const MAX_CHAIN: usize = 256;

/// A place where a formula names a feature.
pub struct Reference {
    pub feature: usize,
    pub span: Range<usize>,
}

#[derive(Clone, Copy)]
enum Visit {
    Unseen,
    /// On the current path, at this index.
    Open(usize),
    /// Ordered, with the number of features in the longest chain that starts here.
    Done(usize),
}

/// Takes the features by name. Gives every feature once, dependencies first. One that closes a cycle or makes a chain too
/// long gets a fault.
pub fn dependencies_first(
    features: &[String],
    references: &[Vec<Reference>],
    faults: &mut [Option<Fault>],
) -> Vec<usize> {
    let mut order = Vec::new();
    let mut visits = vec![Visit::Unseen; features.len()];
    let mut unfollowed: Vec<_> = references.iter().map(|references| references.iter()).collect();
    // An explicit stack, as the input decides how deep it gets.
    let mut path = Vec::new();
    for root in 0..features.len() {
        if let Visit::Unseen = visits[root] {
            path.push(root);
        }
        while let Some(&feature) = path.last() {
            visits[feature] = Visit::Open(path.len() - 1);
            if let Some(reference) = unfollowed[feature].next() {
                match visits[reference.feature] {
                    Visit::Unseen => path.push(reference.feature),
                    Visit::Open(start) => {
                        faults[feature].get_or_insert_with(|| cycle(features, &path[start..], reference));
                    }
                    Visit::Done(_) => {}
                }
            } else {
                visits[feature] = Visit::Done(chain_length(&references[feature], &visits, &mut faults[feature]));
                order.extend(path.pop());
            }
        }
    }
    order
}

fn chain_length(references: &[Reference], visits: &[Visit], fault: &mut Option<Fault>) -> usize {
    let chains = references.iter().filter_map(|reference| match visits[reference.feature] {
        Visit::Done(length) => Some((length, &reference.span)),
        Visit::Unseen | Visit::Open(_) => None,
    });
    let Some((longest, span)) = chains.max_by_key(|&(length, _)| length) else { return 1 };
    // Only the first feature past the limit is at fault.
    if longest == MAX_CHAIN {
        fault.get_or_insert(Fault::new(span, format!("more than {MAX_CHAIN} features build on each other here")));
    }
    longest + 1
}

/// `members` ends with the feature that holds `reference`.
fn cycle(features: &[String], members: &[usize], reference: &Reference) -> Fault {
    let name = |&feature: &usize| features[feature].as_str();
    let closing = name(&members[members.len() - 1]);
    let mut names: Vec<_> = members.iter().take(MAX_CHAIN).map(name).collect();
    if members.len() > MAX_CHAIN {
        names.extend(["...", closing]);
    }
    Fault::new(&reference.span, format!("features form a cycle: {closing} -> {}", names.join(" -> ")))
}
