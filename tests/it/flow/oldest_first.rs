//! Events of one object that were stored together go oldest first.

use hooklatch::admin::Import;
use hooklatch::model::time::MINUTE;

use super::*;

/// Events of four objects, in an order of arrival that is not that of their times.
fn shuffled(count: usize) -> Vec<String> {
    let mut seconds = Vec::from_iter(0..count);
    fastrand::Rng::with_seed(1).shuffle(&mut seconds);
    let event = |second| {
        stripe(&format!("evt_{second}"), "invoice.updated", &format!("in_{}", second % 4), second)
    };
    seconds.into_iter().map(event).collect()
}

#[track_caller]
fn assert_in_order(calls: &[AppCall], count: usize) {
    assert_eq!(calls.len(), count);
    for object in calls.iter().map(|call| call.header("hooklatch-object")) {
        let own = calls.iter().filter(|call| call.header("hooklatch-object") == object);
        let versions: Vec<_> = own.map(|call| call.header("hooklatch-version").unwrap()).collect();
        assert!(versions.is_sorted(), "{object:?}: {versions:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn after_a_long_queue_or_a_restart() {
    for loses_its_messages in [false, true] {
        let world = World::new().await;
        for event in shuffled(80) {
            world.accept(event).await;
        }
        while loses_its_messages && !world.receive().await.is_empty() {}
        tokio::time::sleep(3 * SECOND).await;
        world.settle().await;

        assert_in_order(&world.calls(), 80);
    }
}

#[tokio::test(start_paused = true)]
async fn when_a_pause_is_ended_before_their_wake_ups_are_read() {
    let world = World::new().await;
    admin::pause(world.inbox(), "app").await.unwrap();
    for event in shuffled(80) {
        world.accept(event).await;
    }
    let resumed = Box::pin(admin::resume(world.inbox(), "app"));
    let processed = async {
        while admin::pauses(world.inbox()).await.unwrap()["app"].paused_since.is_some() {
            tokio::time::sleep(10 * MS).await;
        }
        world.run_for(5 * SECOND).await;
    };
    tokio::join!(biased; resumed, processed).0.unwrap();
    world.settle().await;

    assert_in_order(&world.calls(), 80);
}

#[tokio::test(start_paused = true)]
async fn for_each_tenant_after_a_restart() {
    let world = World::with_source("stripe", "tenants = true").await;
    for tenant in ["acme", "bolt"] {
        world.add_tenant("stripe", tenant).await;
        for event in shuffled(40) {
            assert_eq!(world.send(&format!("stripe/{tenant}"), event).await, 200);
        }
    }
    while !world.receive().await.is_empty() {}
    world.settle().await;

    let is_acmes = |call: &AppCall| call.header("hooklatch-tenant") == Some("acme");
    let (acme, bolt): (Vec<_>, Vec<_>) = world.calls().into_iter().partition(is_acmes);
    assert_in_order(&acme, 40);
    assert_in_order(&bolt, 40);
}

#[tokio::test(start_paused = true)]
async fn in_an_import_of_several_parts() {
    for count in [20, 150] {
        let world = World::new().await;
        let importing = async {
            let mut import = Import::new(world.inbox(), Some("stripe"), false).unwrap();
            for part in shuffled(count).chunks(count / 2) {
                part.iter().for_each(|line| import.read(line.as_bytes()).unwrap());
                import.store_part().await.unwrap();
                tokio::time::sleep(5 * SECOND).await;
            }
            import.store().await.unwrap();
        };
        tokio::join!(Box::pin(importing), world.run_for(MINUTE));

        assert_in_order(&world.calls(), count);
    }
}

#[tokio::test(start_paused = true)]
async fn in_a_bulk_retry_and_in_a_replay() {
    let world = World::new().await;
    world.app().answer(410);
    for event in shuffled(120) {
        world.accept(event).await;
    }
    world.settle().await;
    answer(&world, "app", Response::status(200).after(10 * MS));

    for (action, state) in
        [(Action::Retry, StateName::Dead), (Action::Replay { new_key: false }, StateName::Done)]
    {
        let before = world.calls().len();
        tokio::join!(perform(&world, action, state), world.run_for(SECOND));
        world.settle().await;

        assert_in_order(&world.calls()[before..], 120);
    }
}

#[tokio::test(start_paused = true)]
async fn in_a_providers_batch() {
    for count in [6, 130] {
        let world = World::with_source("gocardless", "").await;
        let item = |number: usize| {
            let created_at = format!("2026-09-01T10:{:02}:{:02}.000Z", number / 60, number % 60);
            json!({ "id": format!("EV{number}"), "created_at": created_at, "resource_type": "payments", "action": "confirmed", "links": { "payment": format!("PM{}", number % 2) } })
        };
        let batch = json!({ "events": Vec::from_iter((0..count).rev().map(item)) });
        assert!(world.send("gocardless", batch.to_string()).await < 300);
        world.settle().await;

        assert_in_order(&world.calls(), count);
        assert!(world.logged("failed").is_empty());
    }
}
