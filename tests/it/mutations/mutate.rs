//! Small random changes to a good input.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value, json};

#[rustfmt::skip]
const TOKENS: [&[u8]; 40] = [
    b"", b"\n", b"\r", b"\n\n", b"\0", b"\xff", b"\xef\xbb\xbf", b"\xe2\x82", "€".as_bytes(), "İ".as_bytes(), b"\"", b"'", b"\\", b"\\ud800",
    b"{", b"}", b"[", b"]", b",", b":", b"null", b"-1", b"0", b"1e999", b"4294967295", b"18446744073709551615", b"data: ", b"$(", b"`",
    b"<<E\n", b" ", b"\t", b"&&", b"../", b"=", b"eval $(", b"(", b"*", b"{a,b}", b"sh -c ",
];

#[derive(Clone, Debug)]
struct Change {
    kind: usize,
    at: Index,
    other: Index,
    length: usize,
    token: &'static [u8],
}

/// Half of the changes keep JSON's syntax, where there is any, and so reach further in.
pub fn bytes(original: impl Into<Vec<u8>>) -> impl Strategy<Value = Vec<u8>> {
    let original = original.into();
    changes().prop_map(move |changes| changes.iter().fold(original.clone(), |bytes, change| change.applied_to(bytes)))
}

pub fn text(original: impl Into<Vec<u8>>) -> impl Strategy<Value = String> {
    bytes(original).prop_map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}

pub fn json_value(original: Value) -> impl Strategy<Value = Value> {
    changes().prop_map(move |changes| changes.iter().fold(original.clone(), |value, change| change.in_value(value)))
}

fn changes() -> impl Strategy<Value = Vec<Change>> {
    let parts = (0..12_usize, any::<Index>(), any::<Index>(), 1..200_usize, select(&TOKENS[..]));
    let change = parts.prop_map(|(kind, at, other, length, token)| Change { kind, at, other, length, token });
    prop_oneof![prop::collection::vec(change.clone(), 1), prop::collection::vec(change, 2..5)]
}

impl Change {
    fn applied_to(&self, mut bytes: Vec<u8>) -> Vec<u8> {
        let start = self.at.index(bytes.len() + 1);
        let span = start..bytes.len().min(start + self.length);
        let next = |from: usize, wanted: fn(&u8) -> bool| {
            bytes[from..].iter().position(wanted).map_or(bytes.len(), |at| from + at)
        };
        let digit = next(start, u8::is_ascii_digit);
        let line_start = bytes[..start].iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1);
        let line = line_start..next(start, |byte| *byte == b'\n');
        let documents = [0..bytes.len(), next(line.start, |byte| *byte == b'{').min(line.end)..line.end];
        let document =
            documents.into_iter().find_map(|at| Some((serde_json::from_slice(&bytes[at.clone()]).ok()?, at)));
        let (replaced, new) = match (document.filter(|_| self.kind >= 6), self.kind % 6) {
            (Some((value, at)), _) => (at, self.in_value(value).to_string().into_bytes()),
            (_, 0) => (start..start, self.token.to_vec()),
            (_, 1) => (span, self.token.to_vec()),
            (_, 2) => (start..start, bytes[span].to_vec()),
            (_, 3) => (start..start, self.token.repeat(self.length)),
            (_, 4) => (digit..next(digit, |byte| !byte.is_ascii_digit()), self.token.to_vec()),
            _ if self.length.is_multiple_of(2) => (line, Vec::new()),
            _ => (line.start..line.start, [&bytes[line], b"\n"].concat()),
        };
        bytes.splice(replaced, new);
        bytes
    }

    fn in_value(&self, mut root: Value) -> Value {
        let mut pointers = Vec::new();
        gather(&root, String::new(), &mut pointers);
        let other = root.pointer(self.other.get(&pointers).as_str()).unwrap().clone();
        // The first index has already chosen the line.
        let node = root.pointer_mut(&pointers[self.at.index(1 << 20) % pointers.len()]).unwrap();
        let token = String::from_utf8_lossy(self.token);
        match (self.kind % 6, node) {
            (0, node) => *node = other,
            (1, node) => *node = json!([node.clone()]),
            (_, Value::Object(fields)) if !fields.is_empty() => {
                let name = fields.keys().nth(self.other.index(fields.len())).unwrap().clone();
                fields.remove(&name);
            }
            (2..=3, Value::Array(items)) => items.extend(items.clone().into_iter().rev()),
            (2..=3, Value::String(text)) => {
                let at = text.floor_char_boundary(self.other.index(text.len() + 1));
                text.insert_str(at, &token.repeat(self.length));
            }
            (_, node @ Value::Number(_)) => {
                let edges = json!([0, -1, 0.5, 1e300, 65_536, u32::MAX, i64::MAX, i64::MIN, u64::MAX]);
                *node = self.other.get(edges.as_array().unwrap()).clone();
            }
            (_, node) => {
                let odd =
                    json!([null, "", token, true, 7, [], {}, "#", "9999-12-30T00:00:00Z", "-009999-01-03T00:00:00Z"]);
                *node = self.other.get(odd.as_array().unwrap()).clone();
            }
        }
        root
    }
}

fn gather(value: &Value, pointer: String, pointers: &mut Vec<String>) {
    let escaped = |name: &str| name.replace('~', "~0").replace('/', "~1");
    match value {
        Value::Array(items) => {
            items.iter().zip(0..).for_each(|(it, at)| gather(it, format!("{pointer}/{at}"), pointers))
        }
        Value::Object(fields) => {
            fields.iter().for_each(|(name, it)| gather(it, format!("{pointer}/{}", escaped(name)), pointers));
        }
        _ => {}
    }
    pointers.push(pointer);
}
