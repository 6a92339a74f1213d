//! When memory goes back to the system. The soak shows how much.

use rig::{secs, stays};

use crate::slow_rig;

const TRIMMED: &str = "trimmed the heap";

#[test]
fn the_heap_is_trimmed_after_connections_close_and_never_at_rest() {
    let rig = slow_rig();
    let a = rig.sidecar("a").args(["--log-level", "debug"]).start();
    a.wait_to_lead();
    // One for the watch and one for the writes. A busy machine can cause a hedge, and so more.
    let is_at_rest = || a.proxy().connections().len() <= 2;
    stays(secs(7), "it does not trim at rest", || {
        a.logged(TRIMMED).is_empty() || !is_at_rest()
    });

    a.proxy().close_connections();

    a.wait_for_log(TRIMMED);
}
