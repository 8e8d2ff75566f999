//! Agents retry writes through two gateways, with cancels, crashes, late results and clock jumps in a seeded order.

use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::FuturesUnordered;
use gerbang_core::names::CallId;
use gerbang_core::outcome::Status;
use parking_lot::Mutex;
use tokio::time::sleep;

use super::world::{Conduct, Gateway, Plan, World, seconds};

const WRITES: u64 = 16;
const METERED: usize = 2;
const SETTINGS: &str = "'*' = { effect = 'write', timeout = '2s', abandon = '6s', breaker.cooldown = '3s' }
    once.once = '1h'
    ask.gate = 'ask'
    metered.limit = { calls = 2, per = '24h' }";

struct Simulation {
    world: Arc<World>,
    gateways: Mutex<[Gateway; 2]>,
    dice: Mutex<Rng>,
}

#[tokio::test(start_paused = true)]
async fn every_write_takes_effect_exactly_once_in_the_end() {
    let seeds = std::env::var("SIMULATION_SEEDS").map_or(30, |count| count.parse().unwrap());
    let mut met = std::collections::BTreeSet::new();
    for seed in 0..seeds {
        let (world, acknowledged, approvals) = simulate("standard", seed).await;
        let log = world.log().await;
        for (n, call) in (0..WRITES).zip(&acknowledged) {
            assert_eq!(world.effects(n), usize::from(call.is_some()), "write {n} under seed {seed}");
            let is_logged = |call| log.iter().any(|row| row.call == call && row.status == Status::Ok);
            assert!(call.is_none_or(is_logged), "write {n} under seed {seed}");
        }
        let refused = acknowledged.iter().filter(|call| call.is_none()).count();
        assert_eq!(refused, WRITES as usize / 4 - METERED, "the budget under seed {seed}");
        assert_eq!(approvals, WRITES as usize / 4, "one question for each write under seed {seed}");
        met.extend(log.iter().map(|row| (row.status, row.late)));
    }
    for ending in [
        (Status::Timeout, Some(Status::Ok)),
        (Status::Cancelled, Some(Status::Ok)),
        (Status::Unknown, Some(Status::Ok)),
        (Status::Unknown, Some(Status::NotRun)),
        (Status::CircuitOpen, None),
    ] {
        assert!(met.contains(&ending), "no seed led to {ending:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_same_agents_repeat_writes_when_nothing_is_enforced() {
    let (world, ..) = simulate("observe", 0).await;
    assert!((0..WRITES).any(|n| world.effects(n) > 1));
}

/// Returns the call that acknowledged each write, and the number of approvals given.
async fn simulate(profile: &str, seed: u64) -> (Arc<World>, Vec<Option<CallId>>, usize) {
    let world = World::under(profile, SETTINGS);
    let gateways = Mutex::new([world.start(), world.start()]);
    let simulation = Simulation { world: world.clone(), gateways, dice: Mutex::new(Rng::with_seed(seed)) };
    let mut approvals = 0;
    let acknowledged = tokio::select! {
        biased;
        acknowledged = join_all((0..WRITES).map(|n| simulation.agent(n))) => acknowledged,
        () = simulation.meddle(&mut approvals) => Vec::new(),
    };
    assert!(!acknowledged.is_empty(), "the agents never finished under seed {seed}");
    sleep(seconds(20)).await;
    simulation.gateways.lock().iter().for_each(|gateway| gateway.life.death.cancel());
    (world, acknowledged, approvals)
}

impl Simulation {
    /// Retries until it hears of a success, also while its earlier requests are still open.
    async fn agent(&self, n: u64) -> Option<CallId> {
        let (tool, mut open) = (["t", "once", "ask", "metered"][n as usize % 4], FuturesUnordered::new());
        loop {
            tokio::select! {
                biased;
                Some(heard) = open.next() => match heard {
                    Some((Status::Ok, call)) => {
                        open.count().await;
                        return Some(call);
                    }
                    // A write that turns out not to have run gives its share back, so one refusal is not final.
                    Some((Status::OverBudget, _)) if self.is_budget_spent() && open.is_empty() => return None,
                    _ => {}
                },
                () = sleep(self.up_to(6)) => {
                    let (gateway, plan) = (self.gateway(), self.plan(tool, n));
                    let request = tokio::spawn(async move { gateway.call(plan).await });
                    open.push(async { request.await.unwrap().map(|outcome| (outcome.status, outcome.call)) });
                    // The request has arrived before this agent can hear anything else.
                    tokio::task::yield_now().await;
                }
            }
        }
    }

    fn is_budget_spent(&self) -> bool {
        (3..WRITES).step_by(4).map(|n| self.world.effects(n)).sum::<usize>() >= METERED
    }

    fn plan(&self, tool: &'static str, n: u64) -> Plan {
        let (takes, patience) = (self.up_to([1, 1, 4, 9][self.roll(4)]), self.up_to(3));
        let conduct = [Conduct::Down, Conduct::DiesBefore, Conduct::DiesAfter].get(self.roll(10)).copied();
        let (gives_up_after, is_lost) = ((self.roll(4) == 0).then_some(patience), self.roll(6) == 0);
        Plan { takes, conduct: conduct.unwrap_or(Conduct::Answers), gives_up_after, is_lost, ..Plan::of(tool, n) }
    }

    fn gateway(&self) -> Gateway {
        let gateway = &mut self.gateways.lock()[self.roll(2)];
        if gateway.life.death.is_cancelled() {
            *gateway = self.world.start();
        }
        gateway.clone()
    }

    /// Ends only if the agents take far too long.
    async fn meddle(&self, approvals: &mut usize) {
        for _ in 0..2000 {
            sleep(self.up_to(3)).await;
            match self.roll(6) {
                0 => self.gateway().life.end_after(self.roll(30) as i64),
                1 => self.world.clock.set_wall_error(self.roll(5) as i64 - 2),
                2 | 3 => self.world.resolve_truthfully().await,
                _ => *approvals += self.world.approve_all().await.len(),
            }
        }
    }

    fn roll(&self, sides: usize) -> usize {
        self.dice.lock().usize(..sides)
    }

    fn up_to(&self, most: u64) -> Duration {
        Duration::from_millis(self.dice.lock().u64(..most * 1000))
    }
}
