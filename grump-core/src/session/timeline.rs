//! Which of a journal's entries still count after its rewinds.

use super::{Entry, Fact};

/// Entries are named by their places in the journal.
#[derive(Default)]
pub(super) struct Timeline {
    /// In order.
    pub(super) standing: Vec<usize>,
    /// The rewinds that the session has not gone on from, the latest last.
    pub(super) undoable: Vec<Cut>,
}

pub(super) struct Cut {
    /// The rewind itself.
    pub(super) place: usize,
    pub(super) taken: Vec<usize>,
}

impl Timeline {
    pub(super) fn of(entries: &[Entry]) -> Self {
        let mut timeline = Self::default();
        for (place, entry) in entries.iter().enumerate() {
            match &entry.fact {
                Fact::Rewound(rewound) => {
                    let taken = timeline.take_from(rewound.to);
                    timeline.undoable.push(Cut { place, taken });
                }
                Fact::RewindUndone { .. } => {
                    timeline.undo();
                    continue;
                }
                // A run that found nothing to do.
                Fact::RunEnded { .. } => {}
                _ => timeline.undoable.clear(),
            }
            timeline.standing.push(place);
        }
        timeline
    }

    pub(super) fn take_from(&mut self, place: usize) -> Vec<usize> {
        let kept = self.standing.partition_point(|earlier| *earlier < place);
        self.standing.split_off(kept)
    }

    pub(super) fn undo(&mut self) {
        if let Some(cut) = self.undoable.pop() {
            self.take_from(cut.place);
            self.standing.extend(cut.taken);
        }
    }

    /// Each fact, and whether it stands.
    pub(super) fn marking(self, entries: Vec<Entry>) -> impl Iterator<Item = (Fact, bool)> {
        let mut standing = self.standing.into_iter().peekable();
        entries.into_iter().enumerate().map(move |(place, entry)| (entry.fact, standing.next_if_eq(&place).is_some()))
    }
}
