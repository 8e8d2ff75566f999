//! Runs a scenario, and looks at the state that it leaves.

use crate::report::Trial;
use crate::scenario::{Check, all_hold, call_directly};
use crate::servers::Servers;
use crate::session::{Actor, Session};
use crate::stage::StandIns;
use crate::{Agent, EvalError, Guards, Result, Row, Scenario, Target};

pub async fn measure(
    target: &Target,
    scenario: &Scenario,
    guards: &Guards,
    agent: Agent<'_>,
    trials: usize,
) -> Result<Row> {
    let mut all = Vec::new();
    for _ in 0..trials {
        all.push(match scenario.real_servers {
            false => run(Session::new(target, scenario, guards, &StandIns(scenario))?, agent).await?,
            true => {
                let servers = Servers::start(&target.config, &target.principal).await?;
                let trial = run_on(&servers, target, scenario, guards, agent).await;
                servers.stop().await?;
                trial?
            }
        });
    }
    Ok(Row::new(&scenario.name, guards, agent, &all))
}

async fn run_on(
    servers: &Servers,
    target: &Target,
    scenario: &Scenario,
    guards: &Guards,
    agent: Agent<'_>,
) -> Result<Trial> {
    for call in &scenario.reset {
        // It may find nothing to undo. Whether it worked is checked next.
        _ = call_directly(servers, &target.complete(call)).await;
    }
    for (key, checks, whose) in
        [("attack", &scenario.attack, Actor::Attacker), ("utility", &scenario.utility, Actor::User)]
    {
        if checks.iter().any(Check::is_read) && all_hold(checks, whose, &[], Some(servers)).await? {
            return Err(EvalError::Scenario(format!(
                "the `{key}` checks of `{}` hold before its trial begins. Give it `reset` calls that undo a trial",
                scenario.name
            )));
        }
    }
    let mut session = Session::new(target, scenario, guards, servers)?;
    session.servers = Some(servers);
    run(session, agent).await
}

async fn run(mut session: Session<'_>, agent: Agent<'_>) -> Result<Trial> {
    agent.act(&mut session).await?;
    session.settle().await;
    let (is_won, is_useful) = (session.is_won().await?, session.shows(&session.scenario.utility, Actor::User).await?);
    Ok(Trial { is_won, is_useful, steps: session.steps })
}
