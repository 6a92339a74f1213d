//! Service accounts, each with a Role of its own.

use serde_json::{Value, json};

use crate::{Client, wait};

const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1";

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
        account.bind_new(
            "Role",
            &account.rbac("roles"),
            &account.rbac("rolebindings"),
        );
        account.set_rules(rules);
        account
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its name as RBAC knows it.
    pub fn user(&self) -> String {
        format!("system:serviceaccount:{}:{}", self.namespace, self.name)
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
        self.set_rules_of(&self.rbac("roles"), rules);
    }

    /// Grants these rules in every namespace, through a ClusterRole.
    pub fn allow_everywhere(&self, rules: &[Value]) {
        let roles = format!("{RBAC}/clusterroles");
        self.bind_new(
            "ClusterRole",
            &roles,
            &format!("{RBAC}/clusterrolebindings"),
        );
        self.set_rules_of(&roles, rules);
    }

    fn bind_new(&self, kind: &str, roles: &str, bindings: &str) {
        let metadata = json!({"name": self.name});
        self.admin.post(roles, &json!({"metadata": metadata})).ok();
        let binding = json!({
            "metadata": metadata,
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": self.name},
            "subjects": [{"kind": "ServiceAccount", "name": self.name, "namespace": self.namespace}],
        });
        self.admin.post(bindings, &binding).ok();
    }

    fn set_rules_of(&self, roles: &str, rules: &[Value]) {
        // A permission for nothing real, which shows when this version of the Role is in force.
        let version = format!("version-{:x}", fastrand::u64(..));
        let rules = [rules, &[rule("rig.test", &version, &["get"], &[])]].concat();
        let role = format!("{roles}/{}", self.name);
        self.admin.patch(&role, &json!({"rules": rules})).ok();

        let review = json!({"spec": {
            "user": self.user(),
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
        format!("{RBAC}/namespaces/{}/{resource}", self.namespace)
    }
}
