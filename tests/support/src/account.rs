//! Service accounts, each with a Role of its own.

use serde_json::{Value, json};

use crate::{Client, wait};

/// One rule of a Role. No `names` means every object of the kind.
pub fn rule(group: &str, resource: &str, verbs: &[&str], names: &[&str]) -> Value {
    json!({"apiGroups": [group], "resources": [resource], "verbs": verbs, "resourceNames": names})
}

/// All that the election needs.
pub fn election_rule(lease: &str) -> Value {
    rule(
        "coordination.k8s.io",
        "leases",
        &["get", "watch", "update", "create"],
        &[lease],
    )
}

pub struct Account {
    admin: Client,
    namespace: String,
    name: String,
}

impl Account {
    pub(crate) fn create(admin: &Client, namespace: &str, name: &str, rules: &[Value]) -> Self {
        let account = Self {
            admin: admin.clone(),
            namespace: namespace.to_owned(),
            name: name.to_owned(),
        };
        let named = json!({"metadata": {"name": name}});
        admin.post(&account.accounts(), &named).ok();
        admin.post(&account.rbac("roles"), &named).ok();
        let binding = json!({
            "metadata": {"name": name},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": name},
            "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": namespace}],
        });
        admin.post(&account.rbac("rolebindings"), &binding).ok();
        account.set_rules(rules);
        account
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// A new token from the TokenRequest API, good for a day.
    pub fn token(&self) -> String {
        let path = format!("{}/{}/token", self.accounts(), self.name);
        let answer = self
            .admin
            .post(&path, &json!({"spec": {"expirationSeconds": 86_400}}))
            .ok();
        answer["status"]["token"]
            .as_str()
            .expect("a token")
            .to_owned()
    }

    /// Voids every token so far. The API server goes on accepting a recently used one for 10 s.
    pub fn revoke_tokens(&self) {
        self.admin
            .delete(&format!("{}/{}", self.accounts(), self.name))
            .ok();
        self.admin
            .post(&self.accounts(), &json!({"metadata": {"name": self.name}}))
            .ok();
    }

    /// Replaces the Role's rules, and waits until the API server goes by them.
    pub fn set_rules(&self, rules: &[Value]) {
        // A permission for nothing real, which shows when this version of the Role is in force.
        let version = format!("version-{:x}", fastrand::u64(..));
        let rules = [rules, &[rule("rig.test", &version, &["get"], &[])]].concat();
        let role = format!("{}/{}", self.rbac("roles"), self.name);
        self.admin.patch(&role, &json!({"rules": rules})).ok();

        let review = json!({"spec": {
            "user": format!("system:serviceaccount:{}:{}", self.namespace, self.name),
            "resourceAttributes": {"namespace": self.namespace, "group": "rig.test", "resource": version, "verb": "get"},
        }});
        wait("the Role is in force", || {
            let reviews = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
            self.admin.post(reviews, &review).ok()["status"]["allowed"] == true
        });
    }

    fn accounts(&self) -> String {
        format!("/api/v1/namespaces/{}/serviceaccounts", self.namespace)
    }

    fn rbac(&self, resource: &str) -> String {
        format!(
            "/apis/rbac.authorization.k8s.io/v1/namespaces/{}/{resource}",
            self.namespace
        )
    }
}
