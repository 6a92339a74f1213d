//! The flags that say which Leases to compete for.

use clap::Args;

use crate::election::{MOST_ELECTIONS, Sharing};
use crate::sidecar::Group;
use crate::util::text::reveal;
use crate::util::{ConfigError, names};

#[derive(Args)]
#[command(next_help_heading = "Several elections")]
pub struct GroupFlags {
    /// In place of --lease: compete for each of these, as in mail,report,gc. The pod that leads
    /// fewest goes first
    #[arg(long, value_name = "NAMES", value_parser = list)]
    leases: Option<List>,

    /// Keep this many pods active. Each holds one of the Leases NAME-0, NAME-1 and so on
    #[arg(long, value_name = "COUNT", value_parser = count, allow_hyphen_values = true)]
    slots: Option<usize>,
}

#[derive(Clone)]
struct List(Vec<String>);

pub fn one(text: &str) -> Result<String, String> {
    names::object(text).map_err(|problem| match list(text) {
        Ok(List(names)) if names.len() > 1 => "give one name, or use '--leases' for several".into(),
        _ => problem,
    })
}

fn list(text: &str) -> Result<List, String> {
    // A YAML block has a name on each line, and lists often end in a comma.
    let listed = text.split(|c: char| c == ',' || c.is_whitespace());
    let listed = Vec::from_iter(listed.filter(|name| !name.is_empty()));
    if !(1..=MOST_ELECTIONS).contains(&listed.len()) {
        return Err(format!(
            "give 1 to {MOST_ELECTIONS} names, as in mail,report,gc"
        ));
    }
    let check = |(index, name): (usize, &&str)| match listed[..index].contains(name) {
        true => Err(format!("'{name}' is given twice")),
        false => names::object(name).map_err(|it| format!("in '{}': {it}", reveal(name))),
    };
    let names = listed.iter().enumerate().map(check);
    names.collect::<Result<_, _>>().map(List)
}

fn count(text: &str) -> Result<usize, String> {
    let count = text.trim().parse().ok();
    let count = count.filter(|count| (1..=MOST_ELECTIONS).contains(count));
    count.ok_or_else(|| format!("use a whole number from 1 to {MOST_ELECTIONS}"))
}

impl GroupFlags {
    /// Each Lease's name, and its place among them. There is at least one.
    pub fn check(self, lease: Option<String>) -> Result<Vec<(String, Option<Group>)>, ConfigError> {
        let refuse = |why: &str| Err(ConfigError(why.into()));
        let (names, name, sharing) = match (lease, self.leases, self.slots) {
            (Some(only), None, None) => return Ok(vec![(only, None)]),
            (None, Some(List(mut only)), None) if only.len() == 1 => {
                return Ok(vec![(only.remove(0), None)]);
            }
            (None, Some(List(names)), None) => {
                let first = names.iter().min().cloned().unwrap_or_default();
                (names, first, Sharing::Spread)
            }
            (Some(name), None, Some(count)) => {
                let slots = (0..count).map(|slot| names::object(&format!("{name}-{slot}")));
                let too_long = "with '--slots' it must leave room for a number; shorten it";
                let slots = slots.collect::<Result<_, _>>();
                let slots = slots.map_err(|_| ConfigError::of("--lease", &name, too_long))?;
                (slots, name, Sharing::Slots)
            }
            (Some(_), Some(_), _) => {
                return refuse(
                    "give '--lease' or '--leases', not both; one may be set as LEASEHOLD_LEASE or LEASEHOLD_LEASES",
                );
            }
            (None, Some(_), Some(_)) => {
                return refuse(
                    "'--slots' goes with one '--lease', as in --lease web --slots 2, and not with '--leases'",
                );
            }
            (None, None, _) => {
                return refuse(
                    "'--lease' is missing: name the Lease to compete for, as in --lease my-app",
                );
            }
        };
        let size = names.len();
        let place = |index| Group {
            name: name.clone(),
            sharing,
            index,
            size,
        };
        let places = (0..size).map(|index| Some(place(index)));
        Ok(names.into_iter().zip(places).collect())
    }
}

/// Of a flag that needs a single election.
pub fn refusal(flag: &str, sharing: Sharing) -> ConfigError {
    ConfigError(match sharing {
        Sharing::Slots => format!(
            "'{flag}' is made for one leader, so it does not go with '--slots'; to route to the active pods, probe /readyz/leader"
        ),
        Sharing::Spread => format!(
            "'{flag}' can only mean one election, so it does not go with '--leases'; give that Lease a sidecar of its own"
        ),
    })
}
