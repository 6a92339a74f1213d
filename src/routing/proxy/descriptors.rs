//! How many connections fit beside the rest of the process. Each takes two descriptors.

use crate::util::descriptors::raise_limit;

/// The API, the probes and the peer port take 1/2, 1/8 and 1/16 of the limit, up to this in all.
const MOST_FOR_OTHER_LISTENERS: u64 = 512 + 128 + 256;
/// For the API server, the members, our own listeners, and hops on their way between threads.
const FOR_THE_REST: u64 = 192;

/// Raises the soft limit as far as is needed and allowed. Gives how many connections fit then.
pub fn make_room(connections: u32) -> u32 {
    let needed = u64::from(connections) * 2 + MOST_FOR_OTHER_LISTENERS + FOR_THE_REST;
    let limit = raise_limit(needed);
    let for_others = (limit.div_ceil(16) * 11).min(MOST_FOR_OTHER_LISTENERS) + FOR_THE_REST;
    (limit.saturating_sub(for_others) / 2).min(connections.into()) as u32
}
