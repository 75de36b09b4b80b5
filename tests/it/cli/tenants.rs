use serde_json::{Value, json};

use super::shell::{feed, insist, run};
use crate::support::app::RecordingApp;
use crate::support::eventually;
use crate::support::project::{Project, SECRET};

fn platform(url: &str) -> Project {
    Project::new(&format!(
        "sources.shops = {{ provider = 'stripe', tenants = true, keep_refused = '1d' }}\ndestinations.app.url = '{url}'"
    ))
}

async fn names(project: &Project) -> Vec<String> {
    let rows = run(project, "secret list --local --json").await.json();
    let name = |row: &Value| row["name"].as_str().unwrap().to_owned();
    rows.as_array().unwrap().iter().map(name).filter(|name| name.starts_with("sources/")).collect()
}

#[tokio::test]
async fn a_customer_goes_from_setup_to_removal() {
    let app = RecordingApp::start().await;
    let project = platform(&app.url);
    // The table is kept for a `dev` that starts later.
    feed(&project, "secret set sources/shops/acme --local", SECRET).await.expect(0, &["is set"]);
    let dev = project.dev().await;
    feed(&project, "secret set sources/shops/bolt --local", SECRET).await.expect(2, &["`acme`"]);
    run(&project, "secret set sources/shops/bolt --generate --local").await.expect(0, &["is set"]);
    feed(&project, "secret set sources/shops --local", SECRET)
        .await
        .expect(4, &["sources/shops/TENANT"]);
    run(&project, "send shops").await.expect(2, &["--tenant"]);

    for tenant in ["acme", "bolt"] {
        insist(&project, &format!("send shops --tenant {tenant} --id evt_1"))
            .await
            .expect(0, &["200"]);
        dev.wait_for_line(&["delivered", &format!("shops/{tenant}")]).await;
    }
    run(&project, "events list --tenant bolt --local").await.expect(0, &["shops/bolt"]);
    run(&project, "events list --tenant blot --local").await.expect(4, &["no tenant `blot`"]);
    run(&project, "events show evt_1 --tenant acme --local").await.expect(0, &["acme"]);
    run(&project, "status --tenant acme --drained --local").await.expect(0, &["shops"]);
    run(&project, "events show evt_1 --local").await.expect(2, &["choose one with --tenant\n"]);
    run(&project, "send shops --tenant bolt --forged").await.expect(0, &["401"]);
    run(&project, "status --tenant bolt --local").await.expect(0, &["bad_signature"]);
    run(&project, "refused list --tenant bolt --local").await.expect(0, &["recheck --tenant bolt"]);
    let quiet = run(&project, "refused list --tenant acme --local --json").await.json();
    assert_eq!(quiet, json!({ "refused": [], "kept": {} }));
    let acme = run(&project, "status --tenant acme --local --json").await.json();
    assert_eq!(acme["refused"].as_array().map(Vec::len), Some(0), "{acme}");
    let used = run(&project, "secret list --tenant acme --local --json").await.json();
    assert!(used.as_array().unwrap().len() == 1 && used[0]["last_used"].is_string(), "{used}");

    let rotated = feed(&project, "secret rotate sources/shops/acme --local", "whsec_new").await;
    rotated.expect(0, &["also accepted until"]);
    let mut letter = dev.sample("shops", "evt_2");
    letter.url = format!("{}/acme", letter.url).parse().unwrap();
    dev.send(&letter).await;
    dev.wait_for_line(&["delivered", "evt_2"]).await;

    let export = run(&project, "export --tenant acme --local").await.out;
    assert_eq!(export.lines().count(), 2);
    let receipt = run(&project, "erase --tenant acme --yes --local --json").await.json();
    assert_eq!(receipt["events"].as_array().unwrap().len(), 2);
    assert_eq!(receipt["removed"], json!(["sources/shops/acme"]));
    assert_eq!(dev.post(&letter).await, Some(401));
    assert_eq!(names(&project).await, ["sources/shops/bolt"]);
    run(&project, "events show evt_1 --tenant acme --body --local")
        .await
        .expect(4, &["no longer kept"]);
    run(&project, "events show evt_1 --tenant bolt --body --local").await.expect(0, &["evt_1"]);

    let elsewhere = platform(&app.url);
    let _dev = elsewhere.dev().await;
    feed(&elsewhere, "import - --local", export).await.expect(0, &["Imported 2 events"]);
    eventually("the events are the tenant's", async || {
        run(&elsewhere, "export --tenant acme --local").await.out.lines().count() == 2
    })
    .await;
}

#[tokio::test]
async fn a_file_of_tenants_is_loaded_but_for_its_bad_lines() {
    let project = platform("http://127.0.0.1:9/");
    let line =
        |n: usize| format!(" {}\r\n", json!({ "tenant": n, "secret": format!("whsec_hidden{n}") }));
    let good: String = (1..=40).map(line).collect();
    let bad = "\nacme,whsec_hidden\n{\"tenant\": \"copy\", \"secret\": \"whsec_hidden1\"}\n";
    project.write("tenants.jsonl", format!("\u{feff}{good}{bad}{}", line(7)));

    for _ in 0..2 {
        let ran = run(&project, "secret load sources/shops tenants.jsonl --local").await;
        let complaints = ["line 42: this is not", "line 43: the tenant `1`", "line 44: line 7 has"];
        ran.expect(5, &[&complaints[..], &["Loaded 40 tenants", "3 bad lines"]].concat());
        assert!(!ran.says("hidden"));
    }
    run(&project, "secret remove sources/shops/7 --yes --local").await.expect(0, &["is removed"]);
    run(&project, "secret remove sources/shops/7 --yes --local").await.expect(4, &["no tenant"]);
    assert_eq!(names(&project).await.len(), 39);
}
