//! The three real binaries, driven through the Lambda Runtime API.

mod runtime;
mod stack;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hooklatch::model::EventKey;
use hooklatch::model::time::{Clock, HOUR, SECOND};
use hooklatch::{Ingest, admin};
use serde_json::{Value, json};

use self::runtime::{Function, command};
use self::stack::Stack;

const INGEST: &str = env!("CARGO_BIN_EXE_ingest");
const PROCESSOR: &str = env!("CARGO_BIN_EXE_processor");
const SWEEPER: &str = env!("CARGO_BIN_EXE_sweeper");

/// The event that SQS's event source makes of these message ids and bodies.
fn sqs_event(messages: &[(&str, String)]) -> Value {
    let record = |(id, body): &(&str, String)| {
        json!({
            "messageId": id, "receiptHandle": id, "body": body, "eventSource": "aws:sqs",
            "attributes": { "ApproximateReceiveCount": "1" }, "messageAttributes": {},
        })
    };
    json!({ "Records": Vec::from_iter(messages.iter().map(record)) })
}

fn wake_up(key: EventKey) -> String {
    json!({ "event": key }).to_string()
}

#[tokio::test]
async fn a_body_arrives_unchanged_whether_the_gateway_gives_text_or_base64() {
    let stack = Stack::new("slack").await;
    let mut ingest = Function::start(INGEST, &stack).await;
    let mut processor = Function::start(PROCESSOR, &stack).await;
    let escaped = String::from_iter(('\0'..='\u{2030}').flat_map(|it| [it, '\\', '"']));
    let bodies: [(&[u8], bool); 6] = [
        (escaped.as_bytes(), false),
        (b"text=two+words%20more&x=%7e", false),
        (b"text=two+words%20more&x=%7e&again", true),
        ("{\"text\":\"🧾\"}\r\n".as_bytes(), false),
        (b"\x00\xff\xfe not UTF-8", true),
        (b"", false),
    ];

    for (body, as_base64) in bodies {
        let letter = stack.letter("", body);
        let mut request = letter.gateway_event(letter.signed_at);
        if as_base64 {
            (request["body"], request["isBase64Encoded"]) =
                (STANDARD.encode(body).into(), true.into());
        }
        assert_eq!(ingest.answer(&request).await["statusCode"], 200);
        let key = ingest.log().iter().rev().find_map(|line| line["key"].as_str()?.parse().ok());
        processor.invoke(&sqs_event(&[("m", wake_up(key.unwrap()))])).await;

        let (headers, delivered) = stack.calls().pop().unwrap();
        assert_eq!(delivered, body);
        assert_eq!(headers["content-type"], letter.headers["content-type"]);
    }
}

#[tokio::test]
async fn ingest_answers_before_the_wake_up_unless_sam_is_about_to_stop_it() {
    for (sam, sent_before_answer) in [(None, 0), (Some(("AWS_SAM_LOCAL", "true")), 1)] {
        let stack = Stack::new("stripe").await;
        let mut command = command(INGEST, &stack);
        command.envs(sam);
        let mut ingest = Function::start_as(command, &stack).await;
        let letter = stack.letter("", r#"{"id":"evt_a"}"#);

        let response = ingest.answer(&letter.gateway_event(letter.signed_at)).await;

        assert_eq!(response["statusCode"], 200);
        assert_eq!(ingest.sent_before_answer, sent_before_answer);
        let woken = stack.inbox.queue.receive(20 * SECOND, None).await.unwrap();
        let event = EventKey::new("stripe", "evt_a");
        assert_eq!(woken[0].message().unwrap().event(), Some(event));
    }
}

#[tokio::test]
async fn ingest_reads_headers_in_any_case_and_judges_time_by_the_gateways_clock() {
    let mut stack = Stack::new("stripe").await;
    let mut ingest = Function::start(INGEST, &stack).await;
    stack.set_clock(Clock::starting_at(Clock::System.now() - HOUR));
    let letter = stack.letter("", r#"{"id":"evt_a"}"#);
    let signature = letter.headers["stripe-signature"].to_str().unwrap();
    let twice = format!("{signature},{signature}");

    for (name, value, arrived, status) in [
        ("stripe-signature", signature, letter.signed_at, 200),
        ("Stripe-Signature", signature, letter.signed_at, 200),
        ("STRIPE-SIGNATURE", &twice, letter.signed_at, 200),
        ("stripe-signature", signature, letter.signed_at + HOUR, 401),
        ("another-header", signature, letter.signed_at, 401),
    ] {
        let mut request = letter.gateway_event(arrived);
        request["headers"] = json!({ "host": "hooks.example.com", name: value, "x-note": "grüße" });
        assert_eq!(ingest.answer(&request).await["statusCode"], status, "{name}");
    }
}

#[tokio::test]
async fn a_signed_url_is_verified_with_the_query_as_it_was_sent() {
    let stack = Stack::new("twilio").await;
    let mut ingest = Function::start(INGEST, &stack).await;
    let letter = stack.letter("?b=it's&a=1%202&c=%7e+|", "MessageSid=SM1&Body=hi");

    let response = ingest.answer(&letter.gateway_event(letter.signed_at)).await;

    assert_eq!(json!([response["statusCode"], response["body"]]), json!([200, "<Response/>"]));
}

#[tokio::test]
async fn an_odd_request_is_refused_and_does_not_stop_ingest() {
    let stack = Stack::new("stripe").await;
    let mut ingest = Function::start(INGEST, &stack).await;
    let letter = stack.letter("", r#"{"id":"evt_a"}"#);

    for (field, value, status) in [
        ("rawPath", json!("/hooks/nobody"), 404),
        ("rawPath", json!("/hooks/<a b>"), 404),
        ("rawQueryString", json!("q=<a b>\"ü#"), 200),
        ("headers", json!({}), 401),
        ("headers", json!({ "host": "not a host" }), 401),
        ("headers", json!({ "host": "a.example.com", "x-forwarded-proto": "not a scheme" }), 401),
        ("body", Value::Null, 401),
    ] {
        let mut request = letter.gateway_event(letter.signed_at);
        request[field] = value.clone();
        assert_eq!(ingest.answer(&request).await["statusCode"], status, "{field}: {value}");
    }
}

#[tokio::test]
async fn the_processor_asks_again_only_for_the_records_that_need_it() {
    let stack = Stack::new("stripe").await;
    let mut processor = Function::start(PROCESSOR, &stack).await;
    for id in ["evt_200", "evt_422", "evt_503"] {
        let letter = stack.letter("", json!({ "id": id }).to_string());
        assert_eq!(
            Ingest::new(stack.inbox.clone()).receive(letter.webhook(letter.signed_at)).await.status,
            200
        );
    }
    stack
        .inbox
        .queue
        .client
        .send_message()
        .queue_url(&stack.inbox.queue.url)
        .message_body("hello")
        .send()
        .await
        .unwrap();
    let records = stack.inbox.queue.receive(SECOND, None).await.unwrap();
    let mut batch = sqs_event(&Vec::from_iter(
        records.iter().map(|record| (&*record.message_id, record.body.clone())),
    ));
    for (index, record) in records.iter().enumerate() {
        batch["Records"][index]["receiptHandle"] = record.receipt_handle.as_str().into();
    }

    let response = processor.invoke(&batch).await;

    let failures = response["batchItemFailures"].as_array().unwrap();
    let is_listed = |id: &str| failures.contains(&json!({ "itemIdentifier": id }));
    let listed = records.iter().filter(|record| is_listed(&record.message_id));
    // The event that failed waits in the table, and needs its message no more.
    assert_eq!(Vec::from_iter(listed.map(|record| &*record.body)), ["hello"]);
    let called =
        stack.calls().into_iter().map(|(headers, _)| headers["hooklatch-event-id"].clone());
    assert_eq!(called.collect::<std::collections::BTreeSet<_>>().len(), 3);
    assert_eq!(stack.inbox.dead_letters.depth().await.unwrap(), 1);
}

#[tokio::test]
async fn the_sweeper_reports_and_wakes_an_event_whose_message_was_lost() {
    let mut stack = Stack::new("stripe").await;
    let mut sweeper = Function::start(SWEEPER, &stack).await;
    stack.set_clock(Clock::starting_at(Clock::System.now() - HOUR));
    let letter = stack.letter("", r#"{"id":"evt_a"}"#);
    Ingest::new(stack.inbox.clone()).receive(letter.webhook(letter.signed_at)).await;
    let _lost = stack.inbox.queue.receive(SECOND, None).await;

    sweeper.invoke(&json!({ "source": "aws.events" })).await;

    let woken = stack.inbox.queue.receive(SECOND, None).await.unwrap();
    let event = EventKey::new("stripe", "evt_a");
    assert_eq!(woken[0].message().unwrap().event(), Some(event));
    assert!(sweeper.log()[0]["OldestUnfinishedAge"].as_u64() >= Some(3599));
    assert!(admin::deployed(&stack.inbox).await.unwrap().is_some());
}

#[tokio::test]
async fn a_function_with_a_mistake_in_its_configuration_says_where_and_stops() {
    let stack = Stack::new("stripe").await;
    let config = "sources.stripe.provider = 'stripe'\ndestinations.app.handler = 'biling'";
    std::fs::write(stack.folder.path().join("hooklatch.toml"), config).unwrap();

    let output = command(PROCESSOR, &stack).output().await.unwrap();

    assert!(!output.status.success());
    assert_eq!(
        String::from_utf8_lossy(&output.stderr),
        "hooklatch.toml:2: this build has no handler `biling`; did you mean `billing`?\n"
    );
}
