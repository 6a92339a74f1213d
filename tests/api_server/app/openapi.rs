//! docs/openapi.yaml against the running server, both ways: every answer fits the file, and
//! every route, parameter and answer in the file is real.

use std::collections::BTreeSet;

use leasehold::status::{Cause, State};
use rig::{Client, Response, Value, json, wait};

use super::supervise::SUPERVISED;
use super::{Sent, patient_leader};
use crate::rig;

/// `/healthz` fails only if the election's thread hangs, which no client can bring about.
const OUT_OF_REACH: &str = "GET /healthz 503";

struct Spec {
    file: Value,
    seen: BTreeSet<String>,
}

impl Spec {
    fn read() -> Self {
        Self {
            file: serde_saphyr::from_str(include_str!("../../../docs/openapi.yaml")).unwrap(),
            seen: BTreeSet::new(),
        }
    }

    fn resolve<'a>(&'a self, node: &'a Value) -> &'a Value {
        match node["$ref"].as_str() {
            Some(reference) => self.file.pointer(&reference[1..]).expect(reference),
            None => node,
        }
    }

    /// Method, path and description.
    fn operations(&self) -> Vec<(String, String, Value)> {
        let paths = self.file["paths"].as_object().unwrap();
        let operations = paths.iter().flat_map(|(path, item)| {
            let methods = item.as_object().unwrap().iter();
            methods
                .map(|(method, operation)| (method.to_uppercase(), path.clone(), operation.clone()))
        });
        operations.collect()
    }

    fn call(&mut self, client: &Client, method: &str, target: &str) -> Response {
        let answer = client.call(method, target);
        self.check(method, target, &answer);
        answer
    }

    fn check(&mut self, method: &str, target: &str, answer: &Response) {
        let path = match target.split('?').next().unwrap() {
            path if path.starts_with("/holds/") => "/holds/{name}",
            path if path.starts_with("/attachments/") => "/attachments/{name}",
            path if path.starts_with("/servers/") => "/servers/{name}",
            path => path,
        };
        let case = format!("{method} {path} {}", answer.status);
        let responses = &self.file["paths"][path][method.to_lowercase()]["responses"];
        let described = self.resolve(responses.get(answer.status.to_string()).expect(&case));
        assert_eq!(answer.header("cache-control"), Some("no-store"), "{case}");
        match answer
            .header("content-type")
            .and_then(|kind| kind.split(';').next())
        {
            None => assert!(
                described["content"].is_null() && answer.body.is_empty(),
                "{case}"
            ),
            Some(kind) => {
                let schema = described["content"][kind].get("schema").expect(&case);
                let body =
                    serde_json::from_str(&answer.body).unwrap_or_else(|_| json!(answer.body));
                assert!(self.fits(schema, &body), "{case}: {body}");
            }
        }
        self.seen.insert(case);
    }

    /// Stricter than OpenAPI: a field that the schema does not name does not fit.
    fn fits(&self, schema: &Value, value: &Value) -> bool {
        let schema = self.resolve(schema);
        let listed = |key: &str| schema[key].as_array();
        let is_of_type = match (schema["type"].as_str().unwrap(), value) {
            (_, Value::Null) => return schema["nullable"] == true,
            ("object", Value::Object(fields)) => {
                let mut required = listed("required").into_iter().flatten();
                required.all(|name| fields.contains_key(name.as_str().unwrap()))
                    && fields.iter().all(|(name, field)| {
                        schema["properties"]
                            .get(name)
                            .is_some_and(|schema| self.fits(schema, field))
                    })
            }
            ("array", Value::Array(items)) => {
                items.iter().all(|it| self.fits(&schema["items"], it))
            }
            ("integer", number) => number.is_u64(),
            ("string", Value::String(_)) | ("boolean", Value::Bool(_)) => true,
            _ => false,
        };
        is_of_type && listed("enum").is_none_or(|values| values.contains(value))
    }
}

#[test]
fn it_has_exactly_the_routes_and_parameters_that_the_server_names() {
    let (rig, spec) = (rig(), Spec::read());
    let a = rig.sidecar("a").start();
    let named_in = |answer: Response, start: &str, separator: &str| -> BTreeSet<String> {
        let error = answer.json()["error"].take();
        let error = (error.as_str().unwrap()).replace(" (each also under /leases/NAME)", "");
        let names = error.split_once(start).unwrap().1.split(separator);
        names
            .filter(|name| !name.starts_with("none"))
            .map(str::to_owned)
            .collect()
    };
    for (listener, tag) in [(a.api(), "listen"), (a.probes(), "probe-listen")] {
        let documented: BTreeSet<_> = (spec.operations().into_iter())
            .filter(|(_, _, operation)| operation["tags"].as_array().unwrap().contains(&json!(tag)))
            .map(|(method, path, _)| format!("{method} {path}"))
            .collect();
        assert_eq!(
            named_in(listener.get("/nothing"), "has: ", ", "),
            documented
        );
    }
    for (method, path, operation) in spec.operations() {
        let documented: BTreeSet<_> = (operation["parameters"].as_array().into_iter().flatten())
            .filter(|parameter| parameter["in"] == "query")
            .map(|parameter| parameter["name"].as_str().unwrap().to_owned())
            .collect();
        let refusal = a
            .api()
            .call(&method, &format!("{}?x", path.replace("{name}", "job")));
        if operation["responses"]["400"].is_null() {
            assert!(refusal.status != 400 && documented.is_empty(), "{path}");
            continue;
        }
        assert_eq!(
            named_in(refusal, "takes ", " and "),
            documented,
            "{method} {path}"
        );
    }
}

#[test]
fn it_has_exactly_the_states_and_causes() {
    let spec = Spec::read();
    let status = &spec.file["components"]["schemas"]["Status"]["properties"];
    assert_eq!(status["state"]["enum"], json!(State::ALL));
    assert_eq!(
        status["trouble"]["properties"]["cause"]["enum"],
        json!(Cause::ALL)
    );
}

#[test]
fn every_answer_fits_it_and_every_answer_in_it_is_given() {
    let (rig, mut spec) = (rig(), Spec::read());
    let cut_off = rig.sidecar("b").build();
    cut_off.proxy().refuse();
    cut_off.start();
    cut_off.wait_for_trouble("unreachable");
    let a = patient_leader(&rig);
    let api = a.api();

    for (method, path, _) in spec.operations() {
        let path = path.replace("{name}", "job");
        spec.call(&api, &method, &format!("{path}?x"));
        if method != "GET" {
            spec.check(
                &method,
                &path,
                &api.send(&method, &path, &[("origin", "null")], ""),
            );
        } else if path != "/leader/events" {
            spec.call(&api, "GET", &path);
            spec.call(&cut_off.api(), "GET", &path);
        }
    }
    spec.call(&api, "GET", "/leader?wait=follower&timeout=0s");
    spec.call(&cut_off.api(), "PUT", "/holds/job?for=1s");
    spec.call(&cut_off.api(), "POST", "/step-down");
    spec.call(&api, "PUT", "/priority?value=5");
    spec.call(&api, "DELETE", "/priority");
    for name in 0..=1024 {
        spec.call(&api, "PUT", &format!("/holds/{name}?for=400s"));
    }
    spec.call(&api, "DELETE", "/holds/0");

    let events = api.stream("/leader/events");
    let (status, headers, body) = (
        events.status,
        events.headers.clone(),
        events.next_line().unwrap().1,
    );
    let event = serde_json::from_str(&body["data: ".len()..]).unwrap();
    assert!(spec.fits(&json!({"$ref": "#/components/schemas/Status"}), &event));
    spec.check(
        "GET",
        "/leader/events",
        &Response {
            status,
            headers,
            body,
        },
    );

    spec.call(&api, "PUT", "/attachments/db?server=replica");
    let supervised = rig.sidecar("c").args([SUPERVISED]).start();
    spec.call(&supervised.api(), "PUT", "/servers/db");
    let _server = Sent::attach(&supervised, "db?server=replica");
    spec.call(&supervised.api(), "PUT", "/servers/db");

    let mut wrappers = vec![Sent::attach(&a, "0")];
    // Its answer never ends, and has no content to check.
    spec.seen.insert("PUT /attachments/{name} 200".into());
    spec.call(&api, "PUT", "/attachments/0");
    wrappers.extend((1..128).map(|name| Sent::attach(&a, &name.to_string())));
    spec.call(&api, "PUT", "/attachments/128");
    spec.call(&cut_off.api(), "DELETE", "/attachments/0?status=1");
    assert!(spec.call(&cut_off.api(), "GET", "/leader").json()["command_failures"].is_object());

    let _readers: Vec<_> = (0..300)
        .map(|_| Sent::to(api.address(), "GET /leader/events"))
        .collect();
    wait("there are too many readers", || {
        spec.call(&api, "GET", "/leader?wait=follower&timeout=0s")
            .status
            == 429
    });
    spec.call(&api, "GET", "/leader/events");

    let documented: BTreeSet<_> = (spec.operations().iter())
        .flat_map(|(method, path, operation)| {
            let codes = operation["responses"].as_object().unwrap().keys();
            codes.map(move |code| format!("{method} {path} {code}"))
        })
        .filter(|case| case != OUT_OF_REACH && !case.ends_with("default"))
        .collect();
    assert_eq!(spec.seen, documented);
}
