//! A request's query. A typo must never pass for a default, so nothing unknown is let through.

use super::reply::Refusal;
use crate::text::clip;

pub struct Parameters(Vec<(&'static str, String)>);

impl Parameters {
    pub fn parse(query: Option<&str>, known: &[&'static str]) -> Result<Self, Refusal> {
        let mut found = Vec::new();
        for (name, value) in form_urlencoded::parse(query.unwrap_or_default().as_bytes()) {
            let Some(&name) = known.iter().find(|known| **known == name) else {
                let known = match known {
                    [] => "none on this listener".into(),
                    _ => known.join(" and "),
                };
                return Err(Refusal::bad_request(format!(
                    "unknown parameter '{}'; this route takes {known}",
                    clip(&name)
                )));
            };
            if found.iter().any(|(earlier, _)| *earlier == name) {
                return Err(Refusal::bad_request(format!("'{name}' is given twice")));
            }
            found.push((name, value.into_owned()));
        }
        Ok(Self(found))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get<T>(
        &self,
        name: &str,
        parse: fn(&str) -> Result<T, String>,
    ) -> Result<Option<T>, Refusal> {
        let Some((_, value)) = self.0.iter().find(|(given, _)| *given == name) else {
            return Ok(None);
        };
        parse(value).map(Some).map_err(|problem| {
            let value = clip(value);
            Refusal::bad_request(format!("invalid value '{value}' for '{name}': {problem}"))
        })
    }
}
