//! How long each kind of memory lasts. Only time that really passed counts, whatever the wall clock says.

use gerbang_core::outcome::Status;

use super::world::{Conduct, Plan, World, seconds};

const DAY: u64 = 24 * 3600;
const WRITE: &str = "t.effect = 'write'";

/// Whether the same call runs again after this many seconds, another write, and a jump of the wall clock.
async fn runs_again(settings: &str, first: Plan, after: u64, other_write: bool) -> bool {
    let mut runs = Vec::new();
    for days in [0, 400, -400] {
        let world = World::new(settings);
        let gateway = world.start();
        gateway.call(first).await;
        if other_write {
            gateway.call(Plan::of("other", 2)).await;
        }
        gateway.life.death.cancel();
        world.clock.skip(seconds(after));
        world.clock.set_wall_error(days);
        world.unknown().await;
        world.start().call(Plan { host_key: first.host_key, ..Plan::of("t", 1) }).await;
        runs.push(world.effects(1) == 2);
    }
    assert!(runs.iter().all(|ran| *ran == runs[0]), "{settings}: the wall clock decided");
    runs[0]
}

#[tokio::test(start_paused = true)]
async fn a_call_is_a_duplicate_for_exactly_as_long_as_the_rules_say() {
    let plain = Plan::of("t", 1);
    let (lost, keyed) = (Plan { is_lost: true, ..plain }, Plan { host_key: Some("k"), ..plain });
    let unknown = Plan { conduct: Conduct::DiesAfter, ..plain };
    // The last moment at which it is a duplicate, and the first at which it is not.
    for (settings, first, other_write, still, no_longer) in [
        ("t.effect = 'read'", lost, false, None, Some(0)),
        ("", plain, false, None, Some(0)),
        ("", lost, true, Some(299), Some(301)),
        ("", unknown, true, Some(900 * DAY), None),
        (WRITE, plain, false, Some(299), Some(301)),
        (WRITE, plain, true, None, Some(0)),
        (WRITE, lost, true, Some(900 * DAY), None),
        (WRITE, keyed, true, Some(DAY - 1), Some(DAY + 1)),
        ("t = { effect = 'write', repeatable = true }", plain, false, None, Some(0)),
        ("t = { effect = 'write', repeatable = true }", lost, false, Some(DAY), None),
        ("t = { effect = 'write', once = '7d' }", plain, true, Some(7 * DAY - 1), Some(7 * DAY + 1)),
        ("t.limit = { calls = 1, per = '1h' }", plain, false, Some(3599), Some(3601)),
    ] {
        for (after, runs) in still.map(|after| (after, false)).into_iter().chain(no_longer.map(|after| (after, true))) {
            assert_eq!(runs_again(settings, first, after, other_write).await, runs, "`{settings}` after {after} s");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_retry_that_crossed_its_result_is_not_freed_by_another_conversation() {
    for (between, after, effects) in [(&["c", "d"][..], 0, 2), (&["d"], 1, 1), (&["d"], 3, 2)] {
        let world = World::new(WRITE);
        let gateway = world.start();
        gateway.call(Plan::of("t", 1)).await;
        for (n, conversation) in (2..).zip(between) {
            gateway.call(Plan { conversation, ..Plan::of("other", n) }).await;
        }
        world.clock.skip(seconds(after));
        gateway.call(Plan::of("t", 1)).await;
        assert_eq!(world.effects(1), effects);
    }
}

#[tokio::test(start_paused = true)]
async fn nor_is_one_from_a_client_that_has_been_backing_off() {
    for (after, effects) in [(21, 1), (23, 2)] {
        let world = World::new(WRITE);
        let gateway = world.start();
        gateway.call(Plan { is_lost: true, ..Plan::of("t", 1) }).await;
        world.clock.skip(seconds(10));
        gateway.call(Plan::of("t", 1)).await;
        gateway.call(Plan { conversation: "d", ..Plan::of("other", 2) }).await;
        world.clock.skip(seconds(after));
        gateway.call(Plan::of("t", 1)).await;
        assert_eq!(world.effects(1), effects);
    }
}

#[tokio::test(start_paused = true)]
async fn a_question_and_an_approval_each_last_a_day() {
    for (is_approved, after, status) in [
        (false, DAY - 1, Status::PendingApproval),
        (false, DAY + 1, Status::Denied),
        (true, DAY - 1, Status::Ok),
        (true, DAY + 1, Status::PendingApproval),
    ] {
        let world = World::new("t.gate = 'ask'");
        let gateway = world.start();
        gateway.call(Plan::of("t", 1)).await;
        if is_approved {
            world.approve_all().await;
        }
        world.clock.skip(seconds(after));
        world.clock.set_wall_error(400);
        assert_eq!(gateway.call(Plan::of("t", 1)).await.unwrap().status, status);
    }
}

#[tokio::test(start_paused = true)]
async fn a_write_that_was_never_sent_spends_neither_its_approval_nor_its_budget() {
    let world = World::new("t = { gate = 'ask', limit = { calls = 1, per = '1h' } }");
    let (gateway, plan) = (world.start(), Plan::of("t", 1));
    gateway.call(plan).await;
    world.approve_all().await;
    assert_eq!(gateway.call(Plan { conduct: Conduct::Down, ..plan }).await.unwrap().status, Status::Unavailable);
    assert_eq!((gateway.call(plan).await.unwrap().status, world.effects(1)), (Status::Ok, 1));
}
