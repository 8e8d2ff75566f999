//! What becomes of a call that outlasts its timeout or its caller.

use gerbang_core::outcome::Status;
use tokio::time::{Instant, sleep};

use super::world::{Plan, World, seconds};

fn taking(count: u64) -> Plan {
    Plan { takes: seconds(count), ..Plan::of("t", 1) }
}

#[tokio::test(start_paused = true)]
async fn a_read_gets_thirty_seconds_and_is_then_cancelled() {
    let (world, start) = (World::new("t.effect = 'read'"), Instant::now());
    let outcome = world.start().call(taking(31)).await.unwrap();
    assert_eq!((outcome.status, outcome.fallback, start.elapsed().as_secs()), (Status::Timeout, true, 30));
    sleep(seconds(5)).await;
    assert_eq!(world.effects(1), 0);
}

#[tokio::test(start_paused = true)]
async fn a_write_outlives_its_timeout_and_its_caller_until_it_is_abandoned() {
    for (takes, gives_up_after, told, late) in [
        (599, None, Status::Timeout, Status::Ok),
        (599, Some(seconds(5)), Status::Cancelled, Status::Ok),
        (601, None, Status::Timeout, Status::Unknown),
    ] {
        let world = World::new("");
        let gateway = world.start();
        gateway.call(Plan { gives_up_after, ..taking(takes) }).await;
        sleep(seconds(600)).await;
        let log = world.log().await;
        assert_eq!((log.len(), log[0].status, log[0].late, world.effects(1)), (1, told, Some(late), 1));
        gateway.life.death.cancel();
    }
}

#[tokio::test(start_paused = true)]
async fn a_fallback_has_no_fallback() {
    let (world, start) = (World::new("t = { effect = 'read', fallback.tool = 't' }"), Instant::now());
    let outcome = world.start().call(taking(31)).await.unwrap();
    assert_eq!((outcome.status, start.elapsed().as_secs(), world.log().await.len()), (Status::Timeout, 60, 2));
}

#[tokio::test(start_paused = true)]
async fn three_slow_timeouts_open_the_breaker_and_three_rare_ones_do_not() {
    for (pause, fourth) in [(29, Status::CircuitOpen), (31, Status::Timeout)] {
        let gateway = World::new("t.effect = 'read'").start();
        for _ in 0..3 {
            sleep(seconds(pause)).await;
            assert_eq!(gateway.call(taking(31)).await.unwrap().status, Status::Timeout);
        }
        assert_eq!(gateway.call(taking(31)).await.unwrap().status, fourth);
    }
}
