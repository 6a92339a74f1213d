//! Pings, questions and replies on their way between the pods.

use super::{Event, World};
use crate::election::{Ask, Input, Reply, Signer};

impl World {
    /// It reaches whatever process has that address when it arrives.
    pub(super) fn ask(&mut self, asker: usize, from: Signer, ask: Ask) {
        self.note(Some(asker), || {
            format!("asks {}: {:?}", ask.to, ask.question)
        });
        let at_address = (self.pods.iter()).position(|pod| pod.me.id == ask.peer.address);
        let member = at_address.expect("a pod's address is its name");
        self.carry_between(asker, member, || Event::Asked {
            asker,
            member,
            from: from.clone(),
            ask: ask.clone(),
        });
    }

    pub(super) fn asked(&mut self, asker: usize, member: usize, from: Signer, ask: Ask) {
        let (now, pod) = (self.pods[member].clock(self.time), &mut self.pods[member]);
        // Rule 22: the recipient is signed too.
        let Some(signer) = pod.signer().filter(|it| it.identity == ask.to) else {
            return;
        };
        let process = pod.process.as_mut().expect("only a process signs");
        if process.paused.is_some() {
            return process.unread_questions.push((asker, from, ask));
        }
        let Some(yes) = process.election.reply_to(now, &from, ask.question) else {
            return;
        };
        self.note(Some(member), || format!("answers {}: {yes}", from.identity));
        self.step(member, None);
        let reply = Reply {
            from: signer,
            number: ask.number,
            yes,
        };
        self.carry_between(member, asker, || Event::Replied(asker, reply.clone()));
    }

    /// Anyone can replay it to a later process, which the round's number must make harmless.
    pub(super) fn replied(&mut self, asker: usize, reply: Reply) {
        self.step(asker, Some(Input::Reply(reply)));
    }

    fn carry_between(&mut self, from: usize, to: usize, event: impl Fn() -> Event) {
        let out = self.pods[from]
            .peer_weather
            .request_delays(&mut self.random);
        for delay in out.into_iter().flatten() {
            if let Some(more) = self.pods[to].peer_weather.answer_delay(&mut self.random) {
                self.schedule(self.time + (delay + more) / 2, event());
            }
        }
    }
}
