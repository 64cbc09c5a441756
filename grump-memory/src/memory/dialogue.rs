//! Which candidates are turns of a dialogue. A turn leans on those around it, and any other memory stands alone.

use foldhash::{HashMap, HashMapExt, HashSet};

use crate::record::Record;

/// How much each turn near a memory counts towards it. What comes before says more about it than what follows.
const WINDOW: [(i64, f32); 5] = [(-2, 0.25), (-1, 0.5), (0, 1.0), (1, 0.25), (2, 0.125)];
pub(super) const REACH: u64 = 2;

/// Candidates' positions, each with how much it counts.
pub(super) type Window = Vec<(usize, f32)>;

/// Where a candidate stands among the others.
pub(super) struct Place {
    pub(super) is_in_dialogue: bool,
    /// Its dialogue, as a number. Any other memory has a number of its own.
    pub(super) group: usize,
    pub(super) window: Window,
    pub(super) previous: Option<usize>,
}

pub(super) fn arrange(records: &[&Record]) -> Vec<Place> {
    let mut numbers = HashMap::new();
    let sessions = records.iter().enumerate().map(|(position, record)| match &record.memory.session {
        Some(session) => *numbers.entry((&record.memory.scope, session)).or_insert(position),
        None => position,
    });
    let sessions: Vec<usize> = sessions.collect();
    let positions: HashMap<_, _> =
        (0..records.len()).map(|position| ((sessions[position], records[position].turn), position)).collect();
    let near = |position: usize, offset: i64| match offset {
        0 => Some(position),
        _ => positions.get(&(sessions[position], records[position].turn.checked_add_signed(offset)?)).copied(),
    };
    let dialogues = dialogues(records, &sessions, |position| near(position, -1));
    let place = |position: usize| {
        if !dialogues.contains(&sessions[position]) {
            return Place { is_in_dialogue: false, group: position, window: vec![(position, 1.0)], previous: None };
        }
        let window = WINDOW.iter().filter_map(|(offset, share)| Some((near(position, *offset)?, *share))).collect();
        Place { is_in_dialogue: true, group: sessions[position], window, previous: near(position, -1) }
    };
    (0..records.len()).map(place).collect()
}

/// The sessions in which the speaker mostly changes from one turn to the next, and speakers come back.
fn dialogues(records: &[&Record], sessions: &[usize], previous: impl Fn(usize) -> Option<usize>) -> HashSet<usize> {
    let speakers: Vec<_> = records.iter().map(|record| speaker(record)).collect();
    let mut turns = HashMap::<&str, usize>::new();
    for speaker in speakers.iter().flatten() {
        *turns.entry(speaker).or_default() += 1;
    }
    let mut balances = HashMap::<usize, isize>::new();
    for (position, before) in (0..records.len()).filter_map(|position| Some((position, previous(position)?))) {
        let is_reply = match (speakers[position], speakers[before]) {
            (Some(speaker), Some(other)) => speaker != other && turns[speaker] + turns[other] > 2,
            // With no names, only a question shows that two are talking.
            _ => records[before].memory.text.ends_with('?') && !records[before].memory.marks.is_run_note,
        };
        *balances.entry(sessions[position]).or_default() += if is_reply { 2 } else { -1 };
    }
    balances.into_iter().filter(|(_, balance)| *balance > 0).map(|(session, _)| session).collect()
}

fn speaker(record: &Record) -> Option<&str> {
    if record.label == 0 {
        return None;
    }
    record.memory.text.split_once(": ").map(|(label, _)| label)
}
