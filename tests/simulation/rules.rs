//! Each test stages the race that one rule of the protocol is there for. The checker judges every
//! one of them as well.

use std::iter::repeat;
use std::sync::Arc;
use std::time::Duration;

use hooklatch::Sweeper;
use hooklatch::admin::{self, Action, Selection};
use hooklatch::model::time::{MINUTE, SECOND};
use hooklatch::model::{EventKey, State};
use hooklatch::platform::report::Function::{self, Processor};
use tokio::time::sleep;

use crate::world::{
    Destination, Fact, Fault, Reply, Request, START, Service, stage, stage_several,
};

const QUICKLY: Duration = Duration::from_millis(10);

/// Picks the call after `skipped` others that `counts` takes.
fn nth(skipped: usize, counts: fn(&Request) -> bool) -> impl FnMut(&Request) -> bool {
    let mut numbers = 0..;
    move |request| counts(request) && numbers.next() == Some(skipped)
}

/// With so few slots none is free without the backlog's lease, so each event is read before its claim.
fn without_head_start(destination: Destination) -> Destination {
    Destination { max_concurrency: 10, ..destination }
}

#[test]
fn a_duplicate_of_a_finished_event_changes_nothing() {
    let history = stage(Destination::APP, async |stack| {
        stack.send_at(0.0, &Fact::invoice("evt_1", 1)).await;
        stack.send_at(30.0, &Fact::invoice("evt_1", 1)).await;
    });
    assert_eq!(history.calls_in_brief(), ["evt_1 latest"]);
}

#[test]
fn a_worker_with_an_old_copy_makes_no_call() {
    let history = stage(without_head_start(Destination::AUDIT), async |stack| {
        stack
            .weather()
            .strike(Fault::Freeze(30 * SECOND), |request| request.is(Processor, "BatchGetItem"));
        stack.send_at(0.0, &Fact::invoice("evt_1", 1)).await;
        stack.send_at(5.0, &Fact::invoice("evt_1", 1)).await;
    });
    assert_eq!(history.calls_in_brief(), ["evt_1 unordered"]);
}

#[test]
fn a_lost_reply_to_any_write_costs_no_attempt_and_no_lease() {
    let is_write = |request: &Request| {
        matches!(request.operation, "PutItem" | "UpdateItem" | "TransactWriteItems")
    };
    for skipped in 0..5 {
        let history = stage(Destination::LEDGER, async |stack| {
            stack.weather().strike(Fault::HangAfter, nth(skipped, is_write));
            stack.send_at(0.0, &Fact::invoice("evt_1", 1)).await;
            stack.send_at(5.0, &Fact::invoice("evt_2", 2)).await;
        });
        assert_eq!(history.calls_in_brief(), ["evt_1 latest", "evt_2 latest"]);
        assert!(
            history.calls.iter().all(|call| call.attempt == 1 && call.start < START + 6 * SECOND)
        );
    }
}

#[test]
fn a_handler_commits_once_wherever_its_worker_crashes() {
    let is_in_turn =
        |request: &Request| request.function == Processor && request.service != Service::Queue;
    let ways = [(Destination::LEDGER, 7), (without_head_start(Destination::LEDGER), 9)];
    for crash in [Fault::CrashBefore, Fault::CrashAfter] {
        for (ledger, skipped) in ways.iter().flat_map(|(to, calls)| repeat(to).zip(0..*calls)) {
            stage(ledger.clone(), async |stack| {
                stack.weather().strike(crash.clone(), nth(skipped, is_in_turn));
                stack.send_at(0.0, &Fact::invoice("evt_1", 1)).await;
                stack.settle().await;
                assert_eq!(stack.ledger().await["evt_1"], 1);
            });
        }
    }
}

#[test]
fn an_event_runs_although_the_sweeper_has_moved_its_wake_up() {
    let history = stage(Destination::APP, async |stack| {
        stack
            .weather()
            .strike(Fault::Delay(SECOND), |request| request.is(Processor, "BatchGetItem"));
        stack.send_without_wake_up(&Fact::invoice("evt_1", 1)).await;
    });
    assert!(history.calls[0].start < START + 3 * MINUTE + 5 * SECOND);
}

#[test]
fn an_early_wake_up_does_not_cut_a_wait_short() {
    let history = stage(Destination::APP, async |stack| {
        (0..3).for_each(|_| stack.weather().answer("evt_1", Reply::Fail, QUICKLY));
        stack.send_at(0.0, &Fact::invoice("evt_1", 1)).await;
        stack.send_at(4.0, &Fact::invoice("evt_2", 2)).await;
    });
    assert_eq!(history.calls_in_brief()[3..], ["evt_1 latest", "evt_2 latest"]);
    // The third failure's backoff is four seconds, less the jitter.
    assert!(history.calls[3].start >= history.calls[2].end + SECOND * 28 / 10);
}

#[test]
fn a_worker_that_lost_its_claim_records_nothing() {
    for successor in [Reply::Accept, Reply::Busy] {
        let history = stage(Destination::APP, async |stack| {
            stack.weather().strike(Fault::Freeze(30 * SECOND), |request| request.is_delivery());
            stack.weather().answer("evt_1", Reply::Refuse, QUICKLY);
            stack.weather().answer("evt_1", successor, QUICKLY);
            stack.send_at(0.0, &Fact::invoice("evt_1", 1)).await;
            stack.send_at(20.0, &Fact::invoice("evt_2", 2)).await;
        });
        assert!(history.dead_letters.is_empty());
    }
}

#[test]
fn a_queue_goes_on_after_a_success_of_a_worker_that_had_lost_it() {
    let history = stage(Destination::APP, async |stack| {
        // The sixth attempt's backoff outlasts its lease, so the next holder leaves the queue blocked.
        (0..5).for_each(|_| stack.weather().answer("evt_1", Reply::Fail, QUICKLY));
        stack.weather().strike(Fault::Freeze(22 * SECOND), nth(5, |request| request.is_delivery()));
        stack.send_at(0.0, &Fact::invoice("evt_1", 1)).await;
        while !stack.weather().all_have_struck() {
            sleep(SECOND).await;
        }
        sleep(17 * SECOND).await;
        stack.send(&Fact::invoice("evt_2", 2)).await;
    });
    assert_eq!(history.calls_in_brief()[5..], ["evt_1 latest", "evt_2 latest"]);
    assert!(history.calls[6].start < START + 2 * MINUTE);
}

#[test]
fn an_outcome_does_not_reopen_a_delivery_that_ended_during_the_call() {
    stage(Destination::APP, async |stack| {
        let (operator, key) = (stack.operator(), EventKey::new("stripe", "evt_1"));
        let stored = async || admin::event(operator, key).await.unwrap().unwrap();
        stack.weather().answer("evt_1", Reply::Accept, 4 * SECOND);
        stack.send_at(0.0, &Fact::invoice("evt_1", 1)).await;
        sleep(2 * SECOND).await;
        assert_eq!(stack.perform(Action::Discard, Selection::only(key)).await.events, 1);
        stack.settle().await;
        assert_eq!(stored().await.deliveries["app"].state, State::Discarded);
    });
}

#[test]
fn a_handler_that_lost_its_object_commits_nothing() {
    let history = stage(Destination::LEDGER, async |stack| {
        let is_commit = |request: &Request| request.operation == "TransactWriteItems";
        stack.weather().strike(Fault::Delay(20 * SECOND), is_commit);
        stack.weather().strike(Fault::CrashBefore, is_commit);
        stack.weather().answer("evt_1", Reply::Accept, 4 * SECOND);
        stack.send_at(0.0, &Fact::invoice("evt_2", 2)).await;
        stack.send_at(18.0, &Fact::invoice("evt_1", 1)).await;
    });
    assert_eq!(history.calls_in_brief(), ["evt_2 latest", "evt_1 stale", "evt_2 latest"]);
}

#[test]
fn a_slow_job_does_not_write_an_old_state_of_another_into_the_summary() {
    stage_several(vec![Destination::APP, Destination::LEDGER], async |stack| {
        // The handler needs no secret, so it is called first. The app's retry ends before it does.
        stack
            .weather()
            .strike(Fault::Delay(SECOND / 2), |request| request.is(Processor, "GetParameters"));
        stack.weather().answer("evt_1", Reply::Accept, 4 * SECOND);
        stack.weather().answer("evt_1", Reply::Fail, QUICKLY);
        stack.send_at(0.0, &Fact::invoice("evt_1", 1)).await;
        sleep(5 * SECOND).await;
        let gauges = Sweeper::new(stack.operator().clone()).survey().await.unwrap();
        assert_eq!(gauges.oldest_unfinished, Duration::ZERO);
    });
}

#[test]
fn a_second_death_is_not_taken_as_announced_by_the_first() {
    let history = stage(Destination::AUDIT, async |stack| {
        let is_dead_letter = |request: &Request| request.is(Processor, "SendMessage");
        stack.weather().strike(Fault::Freeze(30 * SECOND), is_dead_letter);
        stack.weather().strike(Fault::CrashBefore, is_dead_letter);
        stack.weather().answer("evt_1", Reply::Refuse, QUICKLY);
        stack.weather().answer("evt_1", Reply::Refuse, QUICKLY);
        stack.send_at(0.0, &Fact::invoice("evt_1", 1)).await;
        sleep(5 * SECOND).await;
        stack.redrive(0);
    });
    assert_eq!(history.dead_letters.len(), 2);
}

#[test]
fn an_old_dead_letter_revives_nothing() {
    let history = stage(Destination::APP, async |stack| {
        stack.weather().answer("evt_1", Reply::Refuse, QUICKLY);
        stack.weather().answer("evt_1", Reply::Refuse, QUICKLY);
        stack.send_at(0.0, &Fact::invoice("evt_1", 1)).await;
        for _ in 0..2 {
            sleep(10 * SECOND).await;
            stack.redrive(0);
        }
    });
    assert_eq!(history.calls.len(), 2);
}

#[test]
fn a_resend_revives_a_dead_event_and_a_replayed_request_does_not() {
    let history = stage(Destination::APP, async |stack| {
        let event = Fact::invoice("evt_1", 1);
        stack.weather().answer("evt_1", Reply::Refuse, 2 * SECOND);
        stack.send_at(0.0, &event).await;
        sleep(10 * SECOND).await;
        assert!(stack.send_as(std::slice::from_ref(&event), "evt_1", START).await);
        stack.send_at(60.0, &event).await;
    });
    assert!(history.calls[1].start >= START + MINUTE);
}

#[test]
fn a_tie_stands_until_the_mark_rises() {
    let history = stage(Destination::APP, async |stack| {
        stack.weather().answer("evt_2", Reply::Fail, QUICKLY);
        stack.send_at(0.0, &Fact::invoice("evt_1", 1)).await;
        stack.send_at(5.0, &Fact::invoice("evt_2", 1)).await;
        stack.send_at(10.0, &Fact::invoice("evt_3", 2)).await;
    });
    assert_eq!(
        history.calls_in_brief(),
        ["evt_1 latest", "evt_2 tied", "evt_2 tied", "evt_3 latest"]
    );
}

#[test]
fn a_mark_outlives_its_events() {
    let history = stage(Destination::APP, async |stack| {
        stack.send_at(0.0, &Fact::invoice("evt_2", 2)).await;
        stack.settle().await;
        stack.skip_months().await;
        stack.send(&Fact::invoice("evt_1", 1)).await;
    });
    assert_eq!(history.calls_in_brief(), ["evt_2 latest", "evt_1 stale"]);
}

#[test]
fn a_stale_event_is_skipped_only_below_one_that_was_delivered() {
    let history = stage(Destination { skip_stale: true, ..Destination::APP }, async |stack| {
        stack.weather().answer("evt_3", Reply::Refuse, QUICKLY);
        stack.send_at(0.0, &Fact::invoice("evt_3", 3)).await;
        stack.send_at(5.0, &Fact::invoice("evt_2", 2)).await;
        stack.send_at(10.0, &Fact::invoice("evt_1", 1)).await;
    });
    assert_eq!(history.calls_in_brief(), ["evt_3 latest", "evt_2 stale"]);
}

#[test]
fn the_sweeper_leaves_an_event_that_finished_meanwhile_alone() {
    stage(Destination::APP, async |stack| {
        stack
            .weather()
            .strike(Fault::Delay(SECOND), |request| request.is(Function::Sweeper, "UpdateItem"));
        stack.send_without_wake_up(&Fact::invoice("evt_1", 1)).await;
        sleep(4 * MINUTE).await;
        assert_eq!(
            Sweeper::new(stack.operator().clone())
                .survey()
                .await
                .unwrap()
                .oldest_unfinished
                .as_secs(),
            0
        );
    });
}

#[test]
fn the_sweeper_wakes_nothing_while_the_queue_is_deep() {
    let history = stage(Destination::APP, async |stack| {
        stack.set_backlog(5000);
        stack.send_without_wake_up(&Fact::invoice("evt_1", 1)).await;
        sleep(10 * MINUTE).await;
        stack.set_backlog(0);
    });
    assert!(history.calls[0].start >= START + 10 * MINUTE);
}

#[test]
fn only_a_call_that_the_app_may_have_seen_makes_an_older_event_stale() {
    let cases = [
        (&[Reply::Closed; 3][..], "evt_1 latest"),
        (&[Reply::Fail, Reply::Closed, Reply::Closed], "evt_1 stale"),
    ];
    for destination in [Destination::APP, without_head_start(Destination::APP)] {
        for (replies, older) in cases {
            let history = stage(destination.clone(), async |stack| {
                replies.iter().for_each(|&reply| stack.weather().answer("evt_2", reply, QUICKLY));
                stack.weather().answer("evt_2", Reply::Closed, QUICKLY);
                stack.send_at(0.0, &Fact::invoice("evt_2", 2)).await;
                stack.send_at(3.0, &Fact::invoice("evt_1", 1)).await;
            });
            let calls = history.calls_in_brief();
            assert!(calls.iter().any(|call| call == older), "{calls:?}");
            assert_eq!(calls.last().unwrap(), "evt_2 latest");
        }
    }
}

#[test]
fn the_end_of_a_rest_lets_no_event_overtake_an_older_one_that_is_stored() {
    let other = Arc::new(Fact { object: Some(2), ..(*Fact::invoice("evt_0", 0)).clone() });
    let history = stage(Destination::APP, async |stack| {
        stack.weather().answer("evt_0", Reply::Busy, QUICKLY);
        stack.send_at(0.0, &other).await;
        stack.send_at(19.5, &Fact::invoice("evt_2", 2)).await;
        stack.send_without_wake_up(&Fact::invoice("evt_1", 1)).await;
    });
    let mut calls = history.calls_in_brief();
    calls.retain(|call| !call.starts_with("evt_0"));
    assert_eq!(calls, ["evt_1 latest", "evt_2 latest"]);
}

#[test]
fn the_end_of_a_pause_lets_no_event_overtake_one_that_came_while_it_was_being_ended() {
    let history = stage(Destination::APP, async |stack| {
        // `resume` wakes the older one too, so the processor is slow to read it.
        let older = EventKey::new("stripe", "evt_1").to_string();
        let reads_it = move |it: &Request| it.is(Processor, "BatchGetItem") && it.has(&older);
        stack.weather().strike(Fault::Delay(SECOND), reads_it);
        let sending = async {
            stack.send_at(22.5, &Fact::invoice("evt_2", 2)).await;
            stack.send_without_wake_up(&Fact::invoice("evt_1", 1)).await;
        };
        tokio::join!(biased; stack.pause("app", 20 * SECOND), sending);
    });
    assert_eq!(history.calls_in_brief(), ["evt_1 latest", "evt_2 latest"]);
}
