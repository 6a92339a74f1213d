//! `list` and `describe`, and the flags that all four commands share.

use std::fs;

use rig::{Fault, Request, Rig, Value, json, wait};

use super::{Person, candidate, lease_rule, words, write_as_holder, write_as_holder_with_grace};
use crate::{leader, quick_rig, rig};

fn create(rig: &Rig, namespace: &str, metadata: Value) {
    let path = format!("/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases");
    let lease = json!({"metadata": metadata, "spec": {"holderIdentity": "other"}});
    rig.admin().post(&path, &lease).ok();
}

fn column(rows: &Value, field: &str) -> Value {
    (rows.as_array().unwrap().iter().map(|it| it[field].clone())).collect()
}

#[test]
fn describe_shows_the_line_and_the_history_with_get_alone() {
    let rig = quick_rig();
    let a = leader(&rig, "a");
    let b = candidate(&rig, "b", 300, &a);
    let _others = [("c", 0), ("d", 200)].map(|(id, priority)| candidate(&rig, id, priority, &a));
    a.terminate();
    b.wait_to_lead();

    let person = Person::with(&rig, &["get"]);
    let all = person.json("describe lease/web");
    assert_eq!(
        (&all["lease"], &all["leader"]),
        (&json!("web"), &json!("b"))
    );
    assert_eq!(
        all["candidates"],
        b.api().get("/candidates").ok()["candidates"]
    );
    assert_eq!(column(&all["candidates"], "id"), json!(["b", "d", "c"]));
    assert_eq!(column(&all["history"], "from"), json!([null, "a"]));
    assert_eq!(column(&all["history"], "to"), json!(["a", "b"]));
    assert_eq!(
        column(&all["history"], "reason"),
        json!(["first", "pod_stopping"])
    );

    let text = person.succeeds("describe web").stdout;
    let table = "CANDIDATE   ROLE           PRIORITY   ADDRESS\n\
                 b           leader         300        <none>\n\
                 d           eligible       200        <none>\n\
                 c           not eligible   0          <none>\n";
    assert!(text.contains(table), "{text}");
    assert!(
        words(&text)
            .last()
            .unwrap()
            .ends_with(&["a", "b", "pod_stopping"])
    );
}

#[test]
fn with_no_leader_describe_tells_who_left_and_why() {
    let rig = quick_rig();
    let a = leader(&rig, "a");
    a.api().call("POST", "/step-down?for=1h").ok();
    let person = Person::with(&rig, &["get"]);
    let released = &person.json("describe web")["released"];
    assert_eq!(
        [&released["from"], &released["reason"]],
        ["a", "stepped_down"]
    );
    assert_eq!(released["at"], rig.lease()["spec"]["renewTime"]);
    let shown = person.succeeds("describe web").stdout;
    assert!(shown.contains("ago), from a: stepped_down"), "{shown}");
    assert!(shown.contains("may be out of date"), "{shown}");
}

#[test]
fn a_list_of_slots_that_fails_is_told() {
    let rig = quick_rig();
    let person = Person::with(&rig, &["get", "list"]);
    let is_list = |it: &rig::Request| it.query.contains("labelSelector");
    let _trap = person.proxy().always(is_list, rig::Fault::html(503));
    person.fails("describe web", "slots or other Leases of web may be missed");
}

#[test]
fn list_tells_a_holder_that_renews_from_one_that_has_stopped() {
    let rig = quick_rig();
    let a = leader(&rig, "a");
    let _b = candidate(&rig, "b", 0, &a);
    let person = Person::with(&rig, &["list"]);
    let text = person.succeeds("list").stdout;
    let rows = words(&text);
    assert_eq!(
        rows[0],
        [
            "LEASE",
            "LEADER",
            "SINCE",
            "CANDIDATES",
            "ELIGIBLE",
            "STATE"
        ]
    );
    assert_eq!(
        [&rows[1][..2], &rows[1][3..]].concat(),
        ["web", "a", "2", "1", "renewing"]
    );

    a.kill();
    wait("a has stopped renewing", || {
        person.json("list")["items"][0]["stopped_renewing"] == true
    });
    let item = &person.json("list")["items"][0];
    assert!(item["renewed_seconds_ago"].as_u64().unwrap() > crate::SHORT_LEASE);
    assert_eq!(item["namespace"], rig.namespace());
    assert!(
        person
            .succeeds("list")
            .stdout
            .ends_with("stopped renewing\n")
    );
}

#[test]
fn a_pod_that_lists_itself_does_not_pass_for_a_dead_holders_renewal() {
    let rig = crate::slow_rig();
    leader(&rig, "a").kill();
    let person = Person::with(&rig, &["get"]);
    let silence = || person.json("describe web")["renewed_seconds_ago"].as_u64();
    wait("a has been silent", || silence() >= Some(3));
    let _b = crate::roster::join(&rig, "b", &[]);
    assert!(silence() >= Some(3));
}

#[test]
fn a_holder_whose_clock_is_years_behind_has_not_stopped_renewing() {
    let rig = rig();
    let person = Person::with(&rig, &["get"]);
    write_as_holder(&rig, 600, |_| {});
    assert_eq!(person.json("describe web")["stopped_renewing"], false);
}

#[test]
fn the_time_is_the_api_servers_and_not_this_machines() {
    let rig = rig();
    let person = Person::with(&rig, &["get"]);
    write_as_holder(&rig, 600, |_| {});
    let answer = Fault::Answer {
        status: 200,
        headers: vec![("date", "Fri, 01 Jan 2100 00:00:00 GMT".into())],
        body: rig.lease().to_string(),
    };
    let _trap = person.proxy().once(Request::is_read, answer);
    assert_eq!(person.json("describe web")["stopped_renewing"], true);
}

#[test]
fn with_grace_the_holders_own_duration_tells_that_it_has_stopped() {
    let rig = rig();
    let person = Person::who_may_write(&rig);
    write_as_holder_with_grace(&rig);
    wait("it has stopped renewing", || {
        person.json("describe web")["stopped_renewing"] == true
    });
    let text = person.succeeds("describe web").stdout;
    assert!(
        words(&text).contains(&vec!["Outage", "grace:", "1h0m"]),
        "{text}"
    );
    for to in ["b", "ghost"] {
        person.fails(
            &format!("switchover web --to {to}"),
            "it has not renewed for",
        );
    }
    assert!(
        !person
            .proxy()
            .requests()
            .iter()
            .any(Request::is_write_or_dry_run)
    );
}

#[test]
fn other_electors_are_listed_on_request_and_heartbeats_never() {
    let (rig, elsewhere) = (rig(), rig());
    let person = Person::with(&rig, &["list"]);
    let nothing = person.succeeds("list");
    assert!(nothing.stdout.is_empty() && nothing.stderr.contains("--all-electors"));
    assert_eq!(person.json("list"), json!({"items": []}));

    write_as_holder(&elsewhere, 15, |_| {});
    let name = rig.namespace();
    create(&rig, name, json!({ "name": name }));
    create(&rig, "kube-node-lease", json!({ "name": name }));
    let labels = json!({"apiserver.kubernetes.io/identity": "kube-apiserver"});
    create(
        &rig,
        elsewhere.namespace(),
        json!({"name": name, "labels": labels}),
    );
    person.fails("list -A", "you may not list Leases in all namespaces");
    (person.access.account()).allow_everywhere(&[lease_rule(&["list"])]);

    let found = |line: &str| {
        let mut items = person.json(line)["items"].as_array().unwrap().clone();
        items.retain(|it| it["lease"] == name || it["namespace"] == elsewhere.namespace());
        items.sort_by_key(|it| it["leader"].to_string());
        column(&items.into(), "leader")
    };
    assert_eq!(found("list"), json!([]));
    assert_eq!(found("list --all-electors"), json!(["other"]));
    assert_eq!(found("-A list"), json!(["ghost"]));
    assert_eq!(found("list -A --all-electors"), json!(["ghost", "other"]));
    assert!(person.succeeds("list -A").stdout.starts_with("NAMESPACE "));
}

#[test]
fn a_long_list_comes_whole_in_pages() {
    let rig = rig();
    let names = Vec::from_iter((0..101).map(|number| format!("lease-{number:03}")));
    for name in &names {
        create(&rig, rig.namespace(), json!({ "name": name }));
    }
    let person = Person::with(&rig, &["list"]);
    let items = &person.json("list --all-electors")["items"];
    assert_eq!(column(items, "lease"), json!(names));
    assert_eq!(person.proxy().requests().len(), 2);
}

#[test]
fn text_from_a_lease_cannot_steer_the_terminal_and_damage_counts_as_none() {
    const ODD: &str = "a\u{1b}[2J\n\u{9b}\u{7f}\u{202e}b";
    let rig = rig();
    write_as_holder(&rig, 600, |all| {
        let change = json!({"at": "9999-12-31T23:59:59Z", "from": ODD, "to": ODD, "reason": ODD});
        all["leasehold/history"] = json!([change]).to_string().into();
        all["leasehold/roster"] = "[{\"id\":".into();
        for key in ["id", "address", "switchover"] {
            all[format!("leasehold/{key}")] = ODD.into();
        }
    });
    let person = Person::with(&rig, &["get", "list", "update"]);
    for line in [
        "list",
        "describe web",
        "switchover web",
        "release web",
        "list -o json",
    ] {
        let output = person.spawn(line).finish();
        let all = output.stdout + &output.stderr;
        assert!(all.contains("[2J\\n"), "{all}");
        assert!(
            all.chars().all(|c| matches!(c, ' '..='~' | '\n')),
            "{all:?}"
        );
    }
    let all = person.json("describe web");
    assert_eq!(column(&all["candidates"], "id"), json!([ODD]));
    assert_eq!(person.json("list")["items"][0]["candidates"], Value::Null);
}

#[test]
fn the_namespace_and_context_are_chosen_as_kubectl_does() {
    let rig = rig();
    write_as_holder(&rig, 600, |_| {});
    let person = Person::with(&rig, &["get"]);
    let mut config: Value =
        serde_json::from_slice(&fs::read(person.access.kubeconfig()).unwrap()).unwrap();
    let away = json!({"name": "away", "context": {"cluster": "test", "user": "test", "namespace": "away"}});
    config["contexts"].as_array_mut().unwrap().push(away);
    config["current-context"] = "away".into();
    let path = rig.folder().join("config");
    fs::write(&path, config.to_string()).unwrap();

    let (file, here) = (format!("--kubeconfig {}", path.display()), rig.namespace());
    person.fails(&format!("describe web {file}"), "the Lease away/web");
    person.succeeds(&format!("{file} --context test describe web"));
    person.succeeds(&format!("{file} -n {here} describe web"));
    person.succeeds(&format!("describe -n=away {file} web -n{here}"));
    let unknown = person.spawn("describe web --context nowhere").finish();
    assert_eq!(unknown.code, Some(2));
    assert!(
        unknown.stderr.contains("no context 'nowhere'"),
        "{unknown:?}"
    );
}

#[test]
fn a_missing_right_a_missing_lease_and_a_silent_server_are_each_named() {
    let rig = rig();
    let person = Person::with(&rig, &["get"]);
    person.fails("describe web", "/web does not exist");
    person.fails("list", "resources: [leases], verbs: [list]");
    person.fails("describe db", r#"resourceNames: ["db"], verbs: [get]"#);
    write_as_holder(&rig, 600, |_| {});
    person.fails(
        "switchover web",
        r#"resourceNames: ["web"], verbs: [update]"#,
    );
    let _trap = person.proxy().once(Request::is_read, Fault::Hang);
    person.fails("describe web", "after 10.0s");
}
