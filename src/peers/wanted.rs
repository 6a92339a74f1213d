//! Which `--proxy` mapping a hop is for, and what the leader says to that.

pub const MOST_MAPPINGS: usize = 16;

/// One of a pod's mappings. It names no target: each pod knows only its own.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Wanted {
    /// All the ports on which that pod's proxy listens, and then zeros.
    pub(super) ports: [u16; MOST_MAPPINGS],
    pub(super) index: u8,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Accepted = 0,
    NotServing = 1,
    NoSuchMapping = 2,
    Full = 3,
    AppUnreachable = 4,
}

impl Wanted {
    /// Always refused, which shows that the leader's proxy is alive.
    pub const NOTHING: Self = Self {
        ports: [0; MOST_MAPPINGS],
        index: 0,
    };

    pub fn new(ports: &[u16], index: usize) -> Self {
        Self {
            ports: std::array::from_fn(|place| ports.get(place).copied().unwrap_or(0)),
            index: index as u8,
        }
    }

    /// By port, so that a rollout can add and reorder mappings. Sidecars on one host cannot have a
    /// port in common: they go by order, if they have equally many.
    pub fn is_same(&self, other: &Self) -> bool {
        let port = |it: &Self| it.ports().nth(it.index.into());
        match self.ports().any(|ours| other.ports.contains(&ours)) {
            true => port(self) == port(other),
            false => self.index == other.index && self.ports().count() == other.ports().count(),
        }
    }

    fn ports(&self) -> impl Iterator<Item = u16> {
        self.ports.into_iter().filter(|port| *port != 0)
    }
}

impl Verdict {
    pub(super) fn from_byte(byte: u8) -> Option<Self> {
        use Verdict::*;
        let all = [Accepted, NotServing, NoSuchMapping, Full, AppUnreachable];
        all.into_iter().find(|verdict| *verdict as u8 == byte)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(ours: &[u16], theirs: Wanted) -> Option<u16> {
        let index = (0..ours.len()).find(|index| Wanted::new(ours, *index).is_same(&theirs));
        index.map(|index| ours[index])
    }

    #[test]
    fn pods_with_a_port_in_common_go_by_port() {
        assert_eq!(found(&[80, 81], Wanted::new(&[81, 80], 0)), Some(81));
        assert_eq!(found(&[80], Wanted::new(&[81, 80], 1)), Some(80));
        assert_eq!(found(&[80, 81], Wanted::new(&[80, 82], 1)), None);
        assert_eq!(found(&[80, 81], Wanted::new(&[80, 82], 200)), None);
    }

    #[test]
    fn others_go_by_order_if_they_have_equally_many() {
        assert_eq!(found(&[80, 81], Wanted::new(&[90, 91], 1)), Some(81));
        assert_eq!(found(&[80, 81], Wanted::new(&[90], 0)), None);
        assert_eq!(found(&[80], Wanted::NOTHING), None);
    }
}
