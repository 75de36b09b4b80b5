use super::shell::{answering, insist, run};
use crate::support::app::RecordingApp;
use crate::support::project::Project;

#[tokio::test]
async fn each_kind_of_request_gets_the_answer_that_it_deserves() {
    let app = RecordingApp::start().await;
    let project = Project::stripe_to(&app.url, "");
    let dev = project.dev().await;
    let file = "{\"id\": \"evt_file\", \"note\": \"😀\"}\r\n";
    project.write("event.json", file);

    for (options, status) in [
        ("--id evt_twice --duplicate", "200 "),
        ("--forged", "401 "),
        ("--expired", "401 "),
        ("--file event.json --local", "200 "),
        ("--file event.json --id evt_other", "is not the --id"),
        ("--file event.json --type other.type", "is not the --type"),
    ] {
        let ran = insist(&project, &format!("send Stripe {options}")).await;
        ran.expect(0, &[status]);
    }

    dev.wait_for_line(&["duplicate", "evt_twice"]).await;
    app.wait_for("evt_twice").await;
    app.wait_for("evt_file").await;
    let calls = app.calls();
    assert!(calls.len() == 2 && calls.iter().any(|call| call.body == file));
}

#[tokio::test]
async fn it_fails_if_a_forgery_is_accepted_or_a_good_event_is_not() {
    for (status, options, words) in
        [(200, "--forged", "should have been refused"), (503, "--id evt_1", "was not accepted")]
    {
        let (url, _server) = answering(status).await;
        let port = url.parse::<http::Uri>().unwrap().port_u16().unwrap();
        let project = Project::stripe_to(&url, "");

        let ran = run(&project, &format!("send stripe {options} --port {port}")).await;

        ran.expect(3, &[words]);
    }
}

#[tokio::test]
async fn what_cannot_be_sent_says_why() {
    let project = Project::new("sources.github.provider = 'github'");
    for (line, code, words) in [
        ("send github", 1, "no `hooklatch dev` is running"),
        ("send githb", 4, "did you mean `github`?"),
        ("send github --expired --print-event", 1, "no signed time"),
        ("send github --file absent --print-event", 1, "cannot read absent"),
    ] {
        run(&project, line).await.expect(code, &[words]);
    }
}

#[tokio::test]
async fn the_sample_takes_another_type_in_its_body_or_its_header() {
    let project =
        Project::new("sources.github.provider = 'github'\nsources.stripe.provider = 'stripe'");
    for (line, words) in [
        ("send stripe --type charge.failed --print-event", r#"\"type\":\"charge.failed\""#),
        ("send github --type fork --print-event", r#""x-github-event": "fork""#),
        ("send github --id é1 --print-event", "only ASCII"),
    ] {
        run(&project, line).await.expect(0, &[words]);
    }
}
