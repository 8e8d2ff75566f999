//! A gateway dies at each step between a write's claim and its delivery, and the agent retries through another.

use std::collections::BTreeSet;

use gerbang_core::outcome::Status;
use tokio::time::sleep;

use super::world::{Conduct, Plan, World, seconds};

#[tokio::test(start_paused = true)]
async fn a_retry_that_took_over_from_an_unsent_call_is_resolved_as_itself() {
    let (world, plan) = (World::new(""), Plan { takes: seconds(1), ..Plan::of("t", 1) });
    let [first, second] = [world.start(), world.start()];
    let crash = async { (sleep(seconds(3) / 2).await, second.life.death.cancel()) };
    tokio::join!(biased; first.call(Plan { conduct: Conduct::Down, ..plan }), second.call(plan), crash);
    sleep(seconds(5)).await;
    assert_eq!(world.unknown().await.len(), 1);
    world.resolve_truthfully().await;
    assert_eq!((first.call(plan).await.unwrap().replayed, world.effects(1)), (true, 1));
}

#[tokio::test(start_paused = true)]
async fn no_crash_repeats_a_write_or_hides_one() {
    for (settings, takes) in
        [("", 0), ("t.effect = 'write'", 0), ("t.effect = 'destructive'", 0), ("t.timeout = '1s'", 2)]
    {
        let mut endings = BTreeSet::new();
        for steps in 0.. {
            let (world, plan) = (World::new(settings), Plan::of("t", 1));
            let [first, second] = [world.start(), world.start()];
            if settings.contains("destructive") {
                first.call(plan).await;
                world.approve_all().await;
            }
            first.life.end_after(steps);
            let heard = first.call(Plan { takes: seconds(takes), ..plan }).await;
            sleep(seconds(5)).await;
            let (effects, is_unknown) = (world.effects(1), !world.unknown().await.is_empty());
            let is_logged = world.log().await.iter().any(|row| row.late.unwrap_or(row.status) == Status::Ok);
            let place = format!("`{settings}` after {steps} steps");
            assert!(effects == 0 || is_logged || is_unknown, "{place}: an effect is hidden");
            if heard.is_some_and(|outcome| outcome.status == Status::Ok) {
                assert!(is_logged, "{place}: an acknowledged write is not in the log");
            } else {
                let retry = second.call(plan).await.unwrap();
                endings.insert((effects, retry.status, retry.replayed));
                if is_unknown {
                    world.resolve_truthfully().await;
                    assert_eq!(second.call(plan).await.unwrap().status, Status::Ok, "{place}");
                }
            }
            assert_eq!(world.effects(1), 1, "{place}");
            let has_survived = !first.life.death.is_cancelled();
            [first, second].iter().for_each(|gateway| gateway.life.death.cancel());
            if has_survived {
                break;
            }
        }
        // Before the claim, before the tool, after the tool, and after the record.
        let all =
            [(0, Status::Ok, false), (0, Status::Unknown, false), (1, Status::Unknown, false), (1, Status::Ok, true)];
        assert_eq!(endings, all.into(), "`{settings}`");
    }
}
