//! How many connections fit beside the rest of the process. Each takes two descriptors.

use crate::net::Share;
use crate::util::descriptors::raise_limit;

/// For the API server, the members, our own listeners, and hops on their way between threads.
const FOR_THE_REST: u64 = 192;

/// Raises the soft limit as far as is needed and allowed. Gives how many connections fit then.
pub fn make_room(connections: u32) -> u32 {
    let for_others = |limit| Share::ALL.map(|it| it.of(limit)).iter().sum::<u64>() + FOR_THE_REST;
    let limit = raise_limit(u64::from(connections) * 2 + for_others(u64::MAX));
    (limit.saturating_sub(for_others(limit)) / 2).min(connections.into()) as u32
}
