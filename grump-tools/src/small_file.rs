//! Reading the files in which git keeps a path or a few words. A command can put anything in their place.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

const MAX_BYTES: u64 = 8192;

/// Fails with `InvalidData` for a long file, and for a pipe or a device, which might never end.
pub(crate) fn read(path: &Path) -> io::Result<Vec<u8>> {
    let metadata = path.metadata()?;
    if !metadata.is_file() || metadata.len() > MAX_BYTES {
        let reason = format!("{} is not a regular file of at most {} KiB", path.display(), MAX_BYTES >> 10);
        return Err(io::Error::new(io::ErrorKind::InvalidData, reason));
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}
