//! Text as its byte-order mark says it is stored. Without a mark it is UTF-8.

use std::io::{self, BufRead, Read};

use encoding_rs::{Decoder, Encoding, UTF_8, UTF_16BE};

/// Gives a file's text as UTF-8, in bounded memory.
pub(super) struct Decoded<R> {
    source: R,
    /// None once the source has ended.
    decoder: Option<Decoder>,
    text: String,
    taken: usize,
}

impl<R: BufRead> Decoded<R> {
    pub(super) fn new(source: R) -> Self {
        Self { source, decoder: Some(UTF_8.new_decoder()), text: String::with_capacity(1 << 16), taken: 0 }
    }
}

impl<R: BufRead> BufRead for Decoded<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.taken == self.text.len()
            && let Some(decoder) = &mut self.decoder
        {
            self.text.clear();
            self.taken = 0;
            let bytes = self.source.fill_buf()?;
            let is_last = bytes.is_empty();
            let (_, used, _) = decoder.decode_to_string(bytes, &mut self.text, is_last);
            self.source.consume(used);
            if is_last {
                self.decoder = None;
            }
        }
        Ok(&self.text.as_bytes()[self.taken..])
    }

    fn consume(&mut self, count: usize) {
        self.taken += count;
    }
}

impl<R: BufRead> Read for Decoded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}

/// The encoding of a file that a change must keep. The bytes of any other file are changed as they are.
#[derive(Clone, Copy)]
pub(super) struct Utf16(&'static Encoding);

impl Utf16 {
    pub(super) fn of(content: &[u8]) -> Option<Self> {
        Encoding::for_bom(content).map(|(encoding, _)| Self(encoding)).filter(|found| found.0 != UTF_8)
    }

    /// Nothing, if the text would not encode to the same bytes again.
    pub(super) fn decode(self, content: &[u8]) -> Option<String> {
        let (text, is_damaged) = self.0.decode_with_bom_removal(content);
        (!is_damaged).then(|| text.into_owned())
    }

    pub(super) fn encode(self, text: &str) -> Vec<u8> {
        let bytes = if self.0 == UTF_16BE { u16::to_be_bytes } else { u16::to_le_bytes };
        "\u{FEFF}".encode_utf16().chain(text.encode_utf16()).flat_map(bytes).collect()
    }
}
