//! The measurements.

mod bare_loop;
mod crowd;
mod faults;
mod footprint;
mod http;
mod proxy;
mod scale;
mod succession;

use crate::figures::Figures;
use crate::stage::Stage;

pub struct Section {
    pub name: &'static str,
    pub company: Company,
    pub measure: fn(&Stage) -> Figures,
}

/// What else may run meanwhile.
#[derive(PartialEq)]
pub enum Company {
    /// It times milliseconds, or loads the machine.
    None,
    /// It mostly waits, so it runs beside all others that do.
    OnOnePlane,
    /// The same, but it freezes its control plane or measures it.
    OnItsOwnPlane,
}

const fn section(name: &'static str, company: Company, measure: fn(&Stage) -> Figures) -> Section {
    Section {
        name,
        company,
        measure,
    }
}

pub const SECTIONS: &[Section] = &[
    section("handover", Company::None, succession::handover),
    section("crash", Company::None, succession::crash),
    section("start", Company::None, footprint::start),
    section("http", Company::None, http::under_load),
    section("proxy", Company::None, proxy::beside_haproxy),
    section("crowd", Company::None, crowd::restart_at_once),
    section("400-leases", Company::None, scale::four_hundred),
    section(
        "64-leases",
        Company::OnItsOwnPlane,
        footprint::further_leases,
    ),
    section("client-go", Company::OnOnePlane, succession::client_go),
    section("idle", Company::OnOnePlane, footprint::idle),
    section("quiet", Company::OnOnePlane, faults::none_on_a_short_lease),
    section("hangs", Company::OnOnePlane, faults::lasting_hangs),
    section("faults", Company::OnItsOwnPlane, faults::one_of_each),
    section("outage", Company::OnItsOwnPlane, faults::outage),
    section("40-leases", Company::OnItsOwnPlane, scale::forty),
];
