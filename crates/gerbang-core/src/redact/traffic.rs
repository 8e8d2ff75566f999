//! Decides what a secret in a call's arguments or result means.

use super::{Kinds, Scanner};
use crate::call::{Arguments, Origin};
use crate::gate::Gate;
use crate::json::{self, Object};
use crate::judgement::Reason;
use crate::registry::Tool;
use crate::words::words;

words! {
    /// Where a tool may have secrets.
    Side {
        Arguments = "arguments",
        Results = "results",
    }
}

impl Side {
    pub fn is_open_for(self, tool: &Tool) -> bool {
        tool.settings.allow_secrets.as_ref().is_some_and(|sides| sides.0.contains(&self))
    }
}

/// Why the call must not leave, if it is outbound and carries a secret that the operator did not put there.
pub fn leak(scanner: &Scanner, tool: &Tool, arguments: &Arguments) -> Option<Reason> {
    if !tool.labels.outbound.value || Side::Arguments.is_open_for(tool) {
        return None;
    }
    let mut kinds = Kinds::new();
    match Object::parse(&arguments.json) {
        Ok(mut fields) => {
            fields.retain(|name| !matches!(arguments.origins.of_argument(name), Some(Origin::Bound | Origin::Config)));
            scanner.scrub_fields(&mut fields, &mut kinds);
        }
        Err(_) => _ = scanner.scrub(&arguments.json, &mut kinds),
    }
    (!kinds.is_empty()).then(|| {
        let fact = format!("Its arguments hold {}, and would leave for a third party.", listed(&kinds));
        let advice = format!(
            "If the tool needs it, let `{}` fill it in. `{} = {}` lets the model send any secret.",
            tool.key("bind"),
            tool.key("allow_secrets"),
            json::encode(&Side::Arguments)
        );
        Reason::new(Gate::Deny, "secrets", fact, advice)
    })
}

/// For the log: what was taken out of a result, and how to leave it in.
pub fn account(kinds: &Kinds, tool: &Tool) -> String {
    format!("{}. `{} = {}` shows them.", listed(kinds), tool.key("allow_secrets"), json::encode(&Side::Results))
}

fn listed(kinds: &Kinds) -> String {
    kinds.iter().copied().collect::<Vec<_>>().join(" and ")
}
