//! One module for each command, or pair of commands.

mod call;
mod gateway;
mod log;
mod show;
mod stats;
mod tools;
mod trust;

use std::sync::Arc;

use gerbang::internal::{Clients, Gateway, SystemClock};
use gerbang_core::call::Origin;
use gerbang_core::config::Needs;
use gerbang_core::event::Detail;
use gerbang_core::json::Json;
use gerbang_mcp::{Client, Hello};
use gerbang_store::{Filter, SqliteStore};

use crate::args::{self, Cli, Command, Global, Servers};
use crate::conversation;
use crate::error::{Error, Finish};
use crate::setup::Setup;

pub async fn execute(Cli { global, command }: Cli) -> Result<Finish, Error> {
    let load = |servers, needs| Setup::load(&global, servers, needs);
    match &command {
        Command::Run { servers } => gateway::run(load(servers, Needs::Servers)?).await,
        Command::Serve { listen, servers } => gateway::serve(load(servers, Needs::Everything)?, *listen, &global).await,
        Command::Call { tool, arguments, servers } => {
            call::call(load(servers, Needs::Servers)?, tool, arguments, &global).await
        }
        Command::Tools { servers } => tools::tools(load(servers, Needs::Servers)?, &global).await,
        Command::Log { filter, last, servers: true, .. } => log::servers(&global, filter, *last).await,
        Command::Log { filter, last, follow, .. } => log::calls(&global, filter, *last, *follow).await,
        Command::Show { id } => show::show(&global, *id).await,
        Command::Stats { filter } => stats::stats(&global, filter).await,
        Command::Trust => trust::trust(&global),
    }
}

fn start_gateway(setup: &Setup, clients: Clients) -> Result<Arc<Gateway>, Error> {
    let store = Arc::new(SqliteStore::open(setup.location.clone())?);
    Ok(Gateway::new(setup.config.clone(), Arc::new(SystemClock), store, clients))
}

/// A gateway whose one client is the person at the terminal.
fn start_for_operator(setup: &Setup) -> Result<(Arc<Gateway>, Client), Error> {
    let gateway =
        start_gateway(setup, Clients::One { conversation: conversation::of_parent()?, origin: Origin::User })?;
    Ok((gateway, Client { principal: setup.principal.clone(), hello: Arc::new(Hello::plain()), peer: None }))
}

/// The store, for a command that reads it.
fn open_history(global: &Global) -> Result<(SqliteStore, Setup), Error> {
    let setup = Setup::load(global, &Servers::default(), Needs::Store)?;
    Ok((SqliteStore::open(setup.location.clone())?, setup))
}

fn store_filter(setup: &Setup, filter: &args::Filter) -> Filter {
    Filter {
        namespace: (!setup.is_unscoped && !filter.all).then(|| setup.location.namespace.clone()),
        since: filter.since,
        until: filter.until,
        principal: filter.by.clone(),
        conversation: filter.conversation.clone(),
        server: filter.server.clone(),
        tool: filter.tool.clone(),
        statuses: filter.status.clone(),
        failed: filter.failed,
        containing: filter.grep.clone(),
    }
}

fn detail_of(detail: Option<&Json>) -> Detail {
    detail.and_then(|detail| serde_json::from_str(detail.get()).ok()).unwrap_or_default()
}
