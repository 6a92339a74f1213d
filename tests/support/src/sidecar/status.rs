//! The answer of `GET /leader`.

use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Status {
    pub name: String,
    pub is_leader: bool,
    pub state: String,
    pub id: String,
    pub lease: String,
    pub fencing_token: Option<u64>,
    pub expires_in_ms: Option<u64>,
    /// The whole answer.
    pub json: Value,
}

impl Status {
    /// `None` if a field is missing, or if the token and the expiry do not go with `is_leader`.
    pub fn parse(json: Value) -> Option<Self> {
        let text = |field: &str| json[field].as_str().map(str::to_owned);
        let status = Self {
            name: text("name")?,
            is_leader: json["is_leader"].as_bool()?,
            state: text("state")?,
            id: text("id")?,
            lease: text("lease")?,
            fencing_token: json["fencing_token"].as_u64(),
            expires_in_ms: json["expires_in_ms"].as_u64(),
            json,
        };
        let claim = [status.fencing_token, status.expires_in_ms];
        claim
            .iter()
            .all(|part| part.is_some() == status.is_leader)
            .then_some(status)
    }

    /// The cause of `trouble`.
    pub fn cause(&self) -> Option<&str> {
        self.json["trouble"]["cause"].as_str()
    }

    /// The message of `trouble`, or `""`.
    pub fn trouble_message(&self) -> &str {
        self.json["trouble"]["message"].as_str().unwrap_or_default()
    }
}
