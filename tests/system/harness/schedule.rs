//! What goes wrong, and when. A schedule is a list of rounds that follows from its seed alone: it
//! names victims by their role, and the cluster decides who has that role.

use std::ops::Range;
use std::time::Duration;

use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};

/// The shards that a cluster starts with. The first holds the catalog, and cannot be drained.
pub(super) const FOUNDERS: [&str; 2] = ["s1", "s2"];
pub(super) const REPLICAS: usize = 3;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Victim {
    Leader(String),
    Follower(String),
    /// All of its nodes at once.
    Shard(String),
    Router(usize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Harm {
    Kill,
    Terminate,
    Pause,
    /// Killed, and back at a new address.
    Readdress,
    /// Killed, and back with an empty disk.
    Wipe,
    /// Killed, and back with an empty disk at a new address.
    Replace,
    /// Cut off from everyone.
    Isolate,
    /// Cut off from the nodes and not from the routers, which go on asking it.
    Strand,
    /// It can call others, and they cannot call it.
    Deafen,
    /// Others can call it, and it cannot call them.
    Mute,
    /// It does what it is asked, and its replies are lost.
    LoseReplies,
}

/// What an operator does.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Change {
    Add(String),
    Drain(String),
    Backup,
}

/// The change begins, the faults strike together after `delay`, and they are mended after
/// `length`. The round ends when the cluster has recovered, though slots may still be moving.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Round {
    pub(super) change: Option<Change>,
    pub(super) delay: Duration,
    pub(super) faults: Vec<(Harm, Victim)>,
    pub(super) length: Duration,
}

impl Round {
    pub(super) fn is_lone_leader_kill(&self) -> bool {
        self.change.is_none() && matches!(self.faults[..], [(Harm::Kill, Victim::Leader(_))])
    }

    pub(super) fn is_lone_move(&self) -> bool {
        self.faults.is_empty() && self.resizes()
    }

    /// Whether the moves of earlier rounds must end before it begins.
    pub(super) fn needs_calm(&self) -> bool {
        self.resizes() || self.is_lone_leader_kill()
    }

    fn resizes(&self) -> bool {
        matches!(self.change, Some(Change::Add(_) | Change::Drain(_)))
    }
}

/// A round, and when it was played by the history's clock.
pub(super) type Played = (Round, Range<Duration>);

/// Drawn without replacement, so that even a short schedule has variety.
const NODE_HARMS: [Harm; 16] = {
    use Harm::*;
    [
        Kill,
        Kill,
        Kill,
        Terminate,
        Terminate,
        Pause,
        Pause,
        Readdress,
        Wipe,
        Replace,
        Isolate,
        Isolate,
        Strand,
        Deafen,
        Mute,
        LoseReplies,
    ]
};
const ROUTER_HARMS: [Harm; 5] =
    [Harm::Kill, Harm::Kill, Harm::Terminate, Harm::Pause, Harm::Isolate];

/// An endless schedule.
pub(super) struct Schedule {
    random: StdRng,
    rounds: usize,
    shards: Vec<String>,
    deck: Vec<Harm>,
}

impl Schedule {
    pub(super) fn new(seed: u64) -> Schedule {
        let shards = FOUNDERS.map(String::from).into();
        Schedule { random: StdRng::seed_from_u64(seed), rounds: 0, shards, deck: Vec::new() }
    }

    /// Adds a third shard, or drains one of three.
    fn resize(&mut self) -> Change {
        if self.shards.len() > FOUNDERS.len() {
            return Change::Drain(
                self.shards[self.random.random_range(1..self.shards.len())].clone(),
            );
        }
        let name = format!("s{}", FOUNDERS.len() + self.rounds);
        self.shards.push(name.clone());
        Change::Add(name)
    }

    fn turmoil(&mut self, change: Option<Change>) -> Round {
        let mut victims = vec![Victim::Router(self.random.random_range(0..2))];
        for shard in self.shards.clone() {
            match self.random.random_range(0..10) {
                0 => victims.push(Victim::Shard(shard)),
                1..4 => victims.extend([Victim::Leader(shard.clone()), Victim::Follower(shard)]),
                4..6 => victims.push(Victim::Follower(shard)),
                _ => victims.push(Victim::Leader(shard)),
            }
        }
        victims.shuffle(&mut self.random);
        victims.truncate(self.random.random_range(2..=4));

        let mut faults: Vec<(Harm, Victim)> = Vec::new();
        for victim in victims {
            let empties_a_disk = |harm| matches!(harm, Harm::Wipe | Harm::Replace);
            let harm = match self.harm(&victim) {
                // Two empty disks in one shard could lose what its quorum acknowledged.
                harm if empties_a_disk(harm) && faults.iter().any(|it| empties_a_disk(it.0)) => {
                    Harm::Kill
                }
                harm => harm,
            };
            faults.push((harm, victim));
        }
        // Some faults end before a failover, and some well after it.
        let (delay, length) = (self.millis(0..400), self.millis(200..2_500));
        Round { change, delay, faults, length }
    }

    fn harm(&mut self, victim: &Victim) -> Harm {
        match victim {
            Victim::Shard(_) => Harm::Kill,
            Victim::Router(_) => *ROUTER_HARMS.choose(&mut self.random).unwrap(),
            Victim::Leader(_) | Victim::Follower(_) => {
                if self.deck.is_empty() {
                    self.deck = NODE_HARMS.into();
                    self.deck.shuffle(&mut self.random);
                }
                self.deck.pop().unwrap()
            }
        }
    }

    /// Alone in its round and slow to return, so that the pause is the failover's.
    fn lone_leader_kill(&mut self) -> Round {
        let leader = Victim::Leader(self.shards.choose(&mut self.random).unwrap().clone());
        let length = Duration::from_secs(2);
        Round { faults: vec![(Harm::Kill, leader)], length, ..Round::default() }
    }

    fn millis(&mut self, range: Range<u64>) -> Duration {
        Duration::from_millis(self.random.random_range(range))
    }
}

impl Iterator for Schedule {
    type Item = Round;

    fn next(&mut self) -> Option<Round> {
        self.rounds += 1;
        // Three resizes a turn, so that each of them is by turns an addition and a drain.
        let round = match self.rounds % 18 {
            1 | 10 => self.lone_leader_kill(),
            2 => Round { change: Some(self.resize()), ..Round::default() },
            3 | 11 => {
                let change = self.resize();
                self.turmoil(Some(change))
            }
            4 | 17 => self.turmoil(Some(Change::Backup)),
            _ => self.turmoil(None),
        };
        if let Some(Change::Drain(drained)) = &round.change {
            self.shards.retain(|shard| shard != drained);
        }
        Some(round)
    }
}
