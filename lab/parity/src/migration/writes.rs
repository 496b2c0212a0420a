//! Counts status writes, as the requests that each replica makes.

use anyhow::Result;
use isoline_lab::{Cluster, Tap};

use super::workload::STEADY;

/// For each replica, how often it has written the status of each of [`STEADY`].
#[derive(Default)]
pub struct Writes(Vec<Vec<usize>>);

impl Writes {
    pub fn count(taps: &[Tap]) -> Result<Self> {
        let path = |(kind, id): &(&str, &str)| Ok(Cluster::path(kind, id)? + "/status");
        let paths = STEADY.iter().map(path).collect::<Result<Vec<_>>>()?;
        let of =
            |tap: &Tap, path: &str| tap.count(|it| !it.starts_with("GET") && it.contains(path));
        Ok(Self(taps.iter().map(|tap| paths.iter().map(|it| of(tap, it)).collect()).collect()))
    }

    pub fn since(&self, earlier: &Self) -> Self {
        let before =
            |replica: usize, object: usize| earlier.0.get(replica).map_or(0, |r| r[object]);
        let row = |(replica, row): (usize, &Vec<usize>)| {
            row.iter().enumerate().map(|(object, count)| count - before(replica, object)).collect()
        };
        Self(self.0.iter().enumerate().map(row).collect())
    }

    pub fn total(&self) -> usize {
        self.0.iter().flatten().sum()
    }

    /// The objects that were fought over. A leader that takes over from the other control plane,
    /// `successor`, may put each status in its own words once. Nobody else has cause to write.
    pub fn fights(&self, successor: Option<usize>) -> Vec<String> {
        let mut fights = Vec::new();
        for (replica, row) in self.0.iter().enumerate() {
            for (&count, (kind, id)) in row.iter().zip(STEADY) {
                // When elected, Contour writes an Ingress's address twice, changed or not.
                let first_writes = if kind == "Ingress" { 2 } else { 1 };
                if count > if successor == Some(replica) { first_writes } else { 0 } {
                    fights.push(format!("replica {replica} wrote to {kind} {id} {count} times"));
                }
            }
        }
        fights
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_successor_may_write_and_only_once() {
        let earlier = Writes(vec![vec![3, 3]]);
        let once = Writes(vec![vec![3, 3], vec![1, 1]]).since(&earlier);
        assert_eq!((once.total(), once.fights(Some(1)).len()), (2, 0));
        assert_eq!(once.fights(Some(0)).len(), 2);
        assert_eq!(once.fights(None).len(), 2);
        let twice = Writes(vec![vec![3, 3], vec![2, 1]]).since(&earlier);
        assert_eq!(twice.fights(Some(1)).len(), 1);
    }
}
