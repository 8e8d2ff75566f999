//! References that hand a value on without going into it. The validator follows these without a look at the value, so
//! the meter would not see its stack or its work grow.

const LONGEST_CHAIN: usize = 256;

/// A reference to a definition, and the keywords on the way to it.
#[derive(Clone, Copy)]
pub(super) struct Link {
    pub target: usize,
    pub length: usize,
}

/// Takes the links of each definition.
pub(super) fn check(links: &[Vec<Link>], has_unevaluated: bool) -> Result<(), String> {
    let mut chains = vec![Chain::Unknown; links.len()];
    let longest =
        match (0..links.len()).try_fold(0, |longest, start| Some(chain(links, start, &mut chains)?.max(longest))) {
            Some(longest) => longest,
            None if has_unevaluated => {
                return Err("it has `unevaluated…` keywords, and `$ref`s that lead in a circle".into());
            }
            // The validator leaves a circle when it closes, so a chain passes each definition once.
            None => links.iter().filter_map(|own| own.iter().map(|link| link.length).max()).sum(),
        };
    match longest <= LONGEST_CHAIN {
        true => Ok(()),
        false => Err(format!("a chain of `$ref`s and combinators has more than {LONGEST_CHAIN} links")),
    }
}

#[derive(Clone, Copy)]
enum Chain {
    Unknown,
    Measuring,
    Length(usize),
}

/// The longest chain from a definition, or `None` if one leads in a circle.
fn chain(links: &[Vec<Link>], from: usize, chains: &mut [Chain]) -> Option<usize> {
    match chains[from] {
        Chain::Unknown => chains[from] = Chain::Measuring,
        Chain::Measuring => return None,
        Chain::Length(length) => return Some(length),
    }
    let mut longest = 0;
    for link in &links[from] {
        longest = longest.max(link.length + chain(links, link.target, chains)?);
    }
    chains[from] = Chain::Length(longest);
    Some(longest)
}
