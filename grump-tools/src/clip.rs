//! Keeping the head and tail of long output in bounded memory.

/// Collects bytes, and drops the middle of what passes its limit.
pub(crate) struct Clip {
    half: usize,
    head: Vec<u8>,
    tail: Vec<u8>,
    total: u64,
}

impl Clip {
    pub(crate) fn new(limit: usize) -> Self {
        Self { half: limit / 2, head: Vec::new(), tail: Vec::new(), total: 0 }
    }

    pub(crate) fn push(&mut self, bytes: &[u8]) {
        self.total += bytes.len() as u64;
        let (head, rest) = bytes.split_at(bytes.len().min(self.half - self.head.len()));
        self.head.extend_from_slice(head);
        self.tail.extend_from_slice(&rest[rest.len().saturating_sub(self.half)..]);
        self.tail.drain(..self.tail.len().saturating_sub(self.half));
    }

    pub(crate) fn is_cut(&self) -> bool {
        self.total > (self.head.len() + self.tail.len()) as u64
    }

    /// The text, cut between characters, with a note of how much is missing.
    pub(crate) fn finish(self) -> String {
        if !self.is_cut() {
            return String::from_utf8_lossy(&[self.head, self.tail].concat()).into_owned();
        }
        let unfinished = self.head.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
        let head = &self.head[..self.head.len() - unfinished];
        let tail = &self.tail[self.tail.iter().take(3).take_while(|byte| **byte & 0xC0 == 0x80).count()..];
        let missing = self.total - (head.len() + tail.len()) as u64;
        format!("{}[... {missing} bytes left out ...]{}", String::from_utf8_lossy(head), String::from_utf8_lossy(tail))
    }
}

pub(crate) fn clip(bytes: &[u8], limit: usize) -> String {
    let mut clip = Clip::new(limit);
    clip.push(bytes);
    clip.finish()
}
