//! What the log's values support: a limit on an argument, or an address that needs no question.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value;

use super::open_ended::words_of;
use super::{Logged, lines};
use crate::flow::{self, Role, Who};
use crate::outcome::Status;
use crate::registry::Tool;
use crate::{json, redact};

/// The calls that it takes to support a limit.
pub(super) const ENOUGH_CALLS: usize = 20;
/// How often each choice must have been made, or in how many conversations an address was used.
const ENOUGH_REPEATS: usize = 3;
const MOST_CHOICES: usize = 5;
const LONGEST_CHOICE: usize = 100;
const MOST_ADDRESSES: usize = 10_000;
/// The greatest id or time so far says nothing of the next one, so only these words get a `maximum`.
const QUANTITIES: &str =
    "amount cents copies cost count days hours minutes months nights price qty quantity total weeks";

/// What a call's values are worth.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Worth {
    /// It failed, is a repeat, or may have been steered by an attacker.
    None,
    /// A person approved it in an exposed conversation. They may not have known a look-alike target for one.
    Approved,
    Clean,
}

/// The values of one argument, in every call that passed. Only those of worth support a limit, and all must fit it.
#[derive(Default)]
pub(super) struct Values {
    numbers: Range,
    texts: Choices,
    domains: Choices,
}

#[derive(Default)]
struct Range {
    is_ruled_out: bool,
    calls: usize,
    attested: f64,
    greatest: f64,
}

#[derive(Default)]
struct Choices {
    is_ruled_out: bool,
    calls: usize,
    /// Each with how many clean calls had it.
    seen: BTreeMap<String, usize>,
}

/// The mail addresses that were the targets of writes.
#[derive(Default)]
pub(super) struct Addresses(BTreeMap<String, Address>);

#[derive(Default)]
struct Address {
    clean_in: HashSet<Who>,
    was_asked_about: bool,
    was_denied: bool,
}

impl Values {
    pub fn add(&mut self, arguments: &Value, name: &str, worth: Worth) {
        let given = json::at_path(arguments, name).into_iter().filter(|value| !value.is_null());
        let items: Vec<_> =
            given.flat_map(|it| it.as_array().map_or(std::slice::from_ref(it), Vec::as_slice)).collect();
        if items.is_empty() {
            return;
        }
        let is_short = |text: &&str| text.len() <= LONGEST_CHOICE && !text.contains(redact::MARKER);
        let texts = || items.iter().map(|item| item.as_str().filter(is_short));
        self.numbers.add(items.iter().map(|item| quantity(item)).collect(), worth != Worth::None);
        self.texts.add(texts().map(|text| text.map(Into::into)).collect(), worth == Worth::Clean);
        self.domains.add(texts().map(|text| domain_of(text?)).collect(), worth == Worth::Clean);
    }

    /// The keywords of a limit, as TOML.
    pub fn limit(&self, name: &str) -> Option<String> {
        let is_quantity = words_of(name).last().is_some_and(|last| QUANTITIES.split(' ').any(|word| word == last));
        let range = self.numbers.maximum().filter(|_| is_quantity).map(|most| format!("minimum = 0, maximum = {most}"));
        let domains = || Some(format!("domains = {}", self.domains.supported()?));
        range.or_else(|| Some(format!("enum = {}", self.texts.supported()?))).or_else(domains)
    }
}

impl Range {
    fn add(&mut self, numbers: Option<Vec<f64>>, is_attested: bool) {
        let Some(numbers) = numbers else { return self.is_ruled_out = true };
        let greatest = numbers.into_iter().fold(0.0, f64::max);
        self.greatest = self.greatest.max(greatest);
        if is_attested {
            (self.calls, self.attested) = (self.calls + 1, self.attested.max(greatest));
        }
    }

    fn maximum(&self) -> Option<f64> {
        (!self.is_ruled_out && self.calls >= ENOUGH_CALLS && self.greatest <= self.attested).then_some(self.attested)
    }
}

impl Choices {
    fn add(&mut self, choices: Option<HashSet<String>>, is_clean: bool) {
        let Some(choices) = choices.filter(|_| !self.is_ruled_out) else { return self.is_ruled_out = true };
        self.calls += usize::from(is_clean);
        for choice in choices.into_iter().take(MOST_CHOICES + 1) {
            *self.seen.entry(choice).or_default() += usize::from(is_clean);
        }
        self.is_ruled_out = self.seen.len() > MOST_CHOICES;
    }

    fn supported(&self) -> Option<String> {
        let are_usual = self.seen.values().all(|calls| *calls >= ENOUGH_REPEATS);
        (!self.is_ruled_out && self.calls >= ENOUGH_CALLS && are_usual).then(|| lines::list(self.seen.keys()))
    }
}

impl Addresses {
    pub fn add(&mut self, tool: &Tool, arguments: &Value, logged: &Logged<'_>, worth: Worth) {
        if tool.settings.targets().is_empty() {
            return;
        }
        let targets = flow::given(tool, arguments, false).into_iter().filter(|given| given.role == Role::Target);
        for target in targets.filter(|target| target.text.len() <= LONGEST_CHOICE && domain_of(&target.text).is_some())
        {
            if self.0.len() >= MOST_ADDRESSES && !self.0.contains_key(&target.text) {
                continue;
            }
            let address = self.0.entry(target.text).or_default();
            address.was_asked_about |= logged.met_the_flow_rule();
            address.was_denied |= logged.status == Status::Denied && logged.detail.question.is_some();
            if worth == Worth::Clean && address.clean_in.len() < ENOUGH_REPEATS {
                address.clean_in.insert(logged.who.clone());
            }
        }
    }

    /// Those that cost a question, though they are in regular use where no attacker has a say.
    pub fn usual(&self) -> impl Iterator<Item = &String> {
        let is_usual = |it: &Address| it.was_asked_about && !it.was_denied && it.clean_in.len() >= ENOUGH_REPEATS;
        self.0.iter().filter(move |(_, address)| is_usual(address)).map(|(text, _)| text)
    }
}

/// A number that is not negative, and has few enough digits to be written back exactly.
fn quantity(value: &Value) -> Option<f64> {
    let digits = value.as_number()?.as_str();
    (digits.len() <= 15 && !digits.contains(['-', 'e', 'E'])).then(|| digits.parse().ok())?
}

/// The domain of one bare mail address.
fn domain_of(address: &str) -> Option<String> {
    let (local, domain) = address.split_once('@')?;
    let is_word = |text: &str, signs: &str| {
        !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || signs.contains(c))
    };
    let is_plain = is_word(local, "._+-") && domain.contains('.') && domain.split('.').all(|label| is_word(label, "-"));
    is_plain.then(|| domain.to_ascii_lowercase())
}
