//! The flags that say who should lead.

use std::time::Duration;

use clap::Args;
use wildmatch::WildMatchPattern;

use crate::cli::environment::{or_variable, variable};
use crate::election::{Candidate, Priority, USUAL_PRIORITY};
use crate::util::text::reveal;
use crate::util::{ConfigError, duration, names, priority};

const MOST_RULES: usize = 256;

/// `*` is the only wildcard: a NUL cannot be in an argument.
type Pattern = WildMatchPattern<'*', '\0'>;

#[derive(Args)]
#[command(next_help_heading = "Who should lead")]
pub struct PriorityFlags {
    /// From 0 (never leads) to 1000; the highest goes next. Or rules, of which the first match
    /// wins: db-0=200,zone:eu-1a=150,node:spot-*=0,50 [default: 100]
    #[arg(long, value_name = "RULES", value_parser = rules, allow_hyphen_values = true)]
    priority: Option<Rules>,

    /// This pod's zone, for the zone: rules of --priority [default: POD_ZONE]
    #[arg(long, value_parser = names::label_text)]
    zone: Option<String>,

    /// Hand over to a candidate whose priority has been higher for this long [default: never]
    #[arg(long, value_name = "DURATION", value_parser = duration::parse, allow_hyphen_values = true)]
    preempt_after: Option<Duration>,
}

#[derive(Clone, Debug)]
struct Rules(Vec<(Subject, Pattern, Priority)>);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Subject {
    Id,
    Zone,
    Node,
}

fn rules(text: &str) -> Result<Rules, String> {
    // A YAML block has a rule on each line, and lists often end in a comma.
    let listed = text.split([',', '\n']).map(str::trim);
    let listed = Vec::from_iter(listed.filter(|rule| !rule.is_empty()));
    if !(1..=MOST_RULES).contains(&listed.len()) {
        return Err(format!("give a number, or up to {MOST_RULES} rules"));
    }
    let parse = |text: &str| rule(text).map_err(|it| format!("in '{}': {it}", reveal(text)));
    let rules = listed.into_iter().map(parse).collect::<Result<_, _>>();
    rules.map(Rules)
}

fn rule(text: &str) -> Result<(Subject, Pattern, Priority), String> {
    let (name, number) = text.rsplit_once('=').unwrap_or(("*", text));
    let (subject, pattern) = match name.split_once(':').map(|(kind, it)| (kind.trim(), it)) {
        None => (Subject::Id, name.strip_prefix("pod/").unwrap_or(name)),
        Some(("zone", pattern)) => (Subject::Zone, pattern),
        Some(("node", pattern)) => (Subject::Node, pattern),
        Some(_) => return Err("a rule begins with zone:, node: or a pod's name".into()),
    };
    let pattern = names::label_text(pattern.trim())?;
    if pattern.contains(|c: char| c.is_whitespace() || "=;\"'".contains(c)) {
        return Err("write NAME=NUMBER with no quotes, and commas between rules".into());
    }
    Ok((subject, Pattern::new(&pattern), priority(number.trim())?))
}

impl Rules {
    /// A rule about a zone or a node that is not known matches nothing.
    fn priority_of(&self, id: &str, zone: Option<&str>, node: Option<&str>) -> Priority {
        let matching = self.0.iter().find(|(subject, pattern, _)| {
            let name = match subject {
                Subject::Id => Some(id),
                Subject::Zone => zone,
                Subject::Node => node,
            };
            name.is_some_and(|name| pattern.matches(name))
        });
        matching.map_or(USUAL_PRIORITY, |(.., priority)| *priority)
    }

    fn mention(&self, subject: Subject) -> bool {
        self.0.iter().any(|rule| rule.0 == subject)
    }

    /// As the second is in `50,db-0=200` and in `db-*=50,db-0=200`.
    fn one_is_hidden(&self) -> bool {
        (self.0.iter().enumerate()).any(|(index, (subject, pattern, _))| {
            self.0[..index].iter().any(|(kind, earlier, _)| {
                let matches_all = *kind == Subject::Id && earlier.pattern() == "*";
                matches_all || (kind == subject && earlier.matches(&pattern.pattern()))
            })
        })
    }

    /// As in `db-[01]` and `db-.*`, which no name in Kubernetes can match.
    fn one_has_another_wildcard(&self) -> bool {
        let mut patterns = self.0.iter().map(|rule| rule.1.pattern());
        patterns.any(|it| it.contains(['?', '[', '|', '^', '+', '\\']) || it.contains("-.*"))
    }
}

impl PriorityFlags {
    /// Gives a warning for each kind of rule that cannot match. That is no error, as one template
    /// may run on nodes with a zone and without.
    pub fn apply(self, me: &mut Candidate) -> Result<Vec<&'static str>, ConfigError> {
        me.preempt_after = self.preempt_after;
        let Some(rules) = self.priority else {
            return Ok(Vec::new());
        };
        let zone = or_variable(self.zone, "POD_ZONE", names::label_text)?;
        let node = variable("NODE_NAME");
        me.priority = rules.priority_of(&me.id, zone.as_deref(), node.as_deref());
        let no_zone = (rules.mention(Subject::Zone) && zone.is_none())
            .then_some("--priority has a zone: rule, but neither --zone nor POD_ZONE is set");
        let no_node = (rules.mention(Subject::Node) && node.is_none())
            .then_some("--priority has a node: rule, but NODE_NAME is not set");
        let hidden = (rules.one_is_hidden()).then_some(
            "--priority has a rule behind a wider one; the first match wins, so put that one last",
        );
        let wildcard = (rules.one_has_another_wildcard())
            .then_some("--priority has a rule that looks like a regex, but * is the only wildcard");
        let warnings = [no_zone, no_node, hidden, wildcard];
        Ok(warnings.into_iter().flatten().collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn priority(text: &str) -> Priority {
        let rules = rules(text).unwrap();
        rules.priority_of("db-0", Some("eu-1a"), Some("spot-7"))
    }

    #[test]
    fn the_first_match_wins() {
        assert_eq!(priority("200"), 200);
        assert_eq!(priority("db-1=200"), 100);
        assert_eq!(priority("db-1=200,db-0=0,7"), 0);
        assert_eq!(priority("zone:eu-1a=200,node:spot-*=0,50"), 200);
        assert_eq!(priority("zone:eu-1b=200,node:spot-*=0,50"), 0);
        assert_eq!(priority("zone:db-0=200,node:spot=0,*-?=1,50"), 50);
        assert_eq!(priority("*b*0=1000"), 1000);
        assert_eq!(priority("pod/db-0=7"), 7);
    }

    #[test]
    fn a_rule_that_can_never_count_is_warned_of() {
        let warnings = |text| {
            let flags = PriorityFlags {
                priority: rules(text).ok(),
                zone: Some("eu-1a".into()),
                preempt_after: None,
            };
            flags.apply(&mut Candidate::new("a", "1")).unwrap().concat()
        };
        for text in ["50,db-0=200", "db-*=50,db-0=200", "50,zone:a=1", "a=1,a=2"] {
            assert!(warnings(text).contains("behind a wider one"), "{text}");
        }
        for text in ["db-[01]=200", "db-?=200", "zone:eu-.*=200"] {
            assert!(warnings(text).contains("only wildcard"), "{text}");
        }
        assert_eq!(warnings("db-0=1,db-*=2,zone:db-1=3,zone:*=4,a.*=5,6"), "");
    }

    #[test]
    fn an_unknown_zone_matches_nothing() {
        let rules = rules("zone:*=200,node:*=300").unwrap();
        assert_eq!(rules.priority_of("a", None, None), 100);
    }

    #[test]
    fn blanks_and_line_ends_do_not_matter() {
        assert_eq!(priority(" db-1 = 5 ,\r\n zone: eu-1a = 7\n50,\n"), 7);
    }

    #[test]
    fn a_bad_rule_is_named() {
        for (text, words) in [
            ("1001", "0 to 1000"),
            ("-1", "0 to 1000"),
            ("5,db-0", "in 'db-0'"),
            ("db-0=", "0 to 1000"),
            ("=5", "in '=5'"),
            ("zones:a=5", "zone:, node:"),
            ("a=1 b=2", "commas between"),
            ("a=1;b=2", "commas between"),
            ("zone=eu=2", "NAME=NUMBER"),
            ("$(POD)=2", "did not expand"),
            (" , ", "give a number"),
        ] {
            let problem = rules(text).unwrap_err();
            assert!(problem.contains(words), "{text}: {problem}");
        }
    }
}
