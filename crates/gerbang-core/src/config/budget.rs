//! A tool's `limit`, and `[[budgets]]`, which several tools share.

use std::time::Duration;

use serde::Deserialize;

use super::values::{Glob, OneOrMore, some_duration};
use crate::amount::Amount;
use crate::names::{Principal, ServerName};
use crate::registry::Tool;
use crate::words::words;

/// At most `max` of something in any stretch of `per`.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Table")]
pub struct Budget {
    pub measure: Measure,
    pub max: Amount,
    pub per: Duration,
    pub scope: BudgetScope,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Measure {
    Calls,
    Cost,
    /// The values of this argument.
    Sum(String),
}

words! {
    /// Who has an allowance of their own.
    BudgetScope {
        All = "all",
        Principal = "principal",
        Conversation = "conversation",
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Table")]
pub struct SharedBudget {
    pub name: String,
    pub server: Option<ServerName>,
    pub principal: Option<Principal>,
    tools: Option<OneOrMore<Glob>>,
    pub budget: Budget,
}

impl SharedBudget {
    /// A tool is known by either of its names, so that a prefix cannot take it out of a budget.
    pub fn covers(&self, tool: &Tool) -> bool {
        let names_it = |glob: &Glob| glob.matches(tool.name.as_str()) || glob.matches(tool.upstream.as_str());
        self.server.as_ref().is_none_or(|server| *server == tool.server)
            && self.tools.as_ref().is_none_or(|globs| globs.0.iter().any(names_it))
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Table {
    calls: Option<u32>,
    cost: Option<Amount>,
    sum: Option<String>,
    max: Option<Amount>,
    #[serde(deserialize_with = "some_duration")]
    per: Option<Duration>,
    scope: Option<BudgetScope>,
    name: Option<String>,
    tool: Option<OneOrMore<Glob>>,
    server: Option<ServerName>,
    principal: Option<Principal>,
}

impl TryFrom<Table> for Budget {
    type Error = &'static str;

    fn try_from(table: Table) -> Result<Self, Self::Error> {
        if table.name.is_some() || table.tool.is_some() || table.server.is_some() || table.principal.is_some() {
            return Err("`name`, `tool`, `server` and `principal` belong in [[budgets]], not in a tool's own limit");
        }
        let (measure, max) = match (table.calls, table.cost, table.sum, table.max) {
            (Some(calls), None, None, None) => (Measure::Calls, Amount(i64::from(calls) * Amount::ONE.0)),
            (None, Some(cost), None, None) => (Measure::Cost, cost),
            (None, None, Some(argument), Some(max)) => (Measure::Sum(argument.trim().to_owned()), max),
            _ => return Err("a budget counts one thing: `calls = 20`, `cost = 5`, or `sum = \"amount\", max = 500`"),
        };
        let per = table.per.ok_or("a budget needs a period, such as `per = \"24h\"`")?;
        Ok(Self { measure, max, per, scope: table.scope.unwrap_or(BudgetScope::All) })
    }
}

impl TryFrom<Table> for SharedBudget {
    type Error = &'static str;

    fn try_from(mut table: Table) -> Result<Self, Self::Error> {
        Ok(Self {
            name: table.name.take().ok_or("a shared budget needs a `name`, under which its spending is kept")?,
            server: table.server.take(),
            principal: table.principal.take(),
            tools: table.tool.take(),
            budget: table.try_into()?,
        })
    }
}
