//! Pictures in messages and tool results.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

/// A PNG, JPEG, GIF or WebP picture.
///
/// A provider refuses every request whose history holds a bad picture, so one is checked when it is made. Deserialising
/// is for what grump wrote, and does not check it again.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Image {
    media_type: String,
    base64: Arc<str>,
}

impl Image {
    /// The most bytes in a picture: 5 MiB once encoded, which is the lowest limit among the providers.
    pub const MAX_BYTES: usize = 5 * 1024 * 1024 / 4 * 3;
    /// The most pixels along either side.
    pub const MAX_SIDE: usize = 8000;

    /// Checks the format, the size, the header and that the file is not cut short. Pixels are not decoded.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, ImageError> {
        if bytes.len() > Self::MAX_BYTES {
            return Err(ImageError::TooLarge);
        }
        let (media_type, whole) = match imagesize::image_type(bytes) {
            Ok(imagesize::ImageType::Png) => ("image/png", holds(bytes, b"IEND")),
            Ok(imagesize::ImageType::Jpeg) => ("image/jpeg", holds(jpeg_scans(bytes), b"\xff\xd9")),
            // Two bytes turn up by chance among the pixels, so they count only near the end.
            Ok(imagesize::ImageType::Gif) => ("image/gif", holds(&bytes[bytes.len().saturating_sub(64)..], b"\0;")),
            Ok(imagesize::ImageType::Webp) => {
                let declared = bytes.get(4..8).and_then(|size| size.try_into().ok()).map(u32::from_le_bytes);
                ("image/webp", declared.is_some_and(|size| (size as usize).saturating_add(8) <= bytes.len()))
            }
            _ => return Err(ImageError::UnknownFormat),
        };
        match imagesize::blob_size(bytes) {
            Ok(size) if size.width.max(size.height) > Self::MAX_SIDE => Err(ImageError::TooLarge),
            Ok(size) if whole && size.width.min(size.height) > 0 => {
                Ok(Self { media_type: media_type.to_owned(), base64: BASE64_STANDARD.encode(bytes).into() })
            }
            _ => Err(ImageError::Damaged),
        }
    }

    /// The media type, such as `image/png`.
    pub fn media_type(&self) -> &str {
        &self.media_type
    }

    /// The bytes in standard Base64, as providers take them.
    pub fn base64(&self) -> &str {
        &self.base64
    }
}

fn holds(bytes: &[u8], marker: &[u8]) -> bool {
    bytes.windows(marker.len()).rev().any(|window| window == marker)
}

/// A JPEG past its leading segments, where a thumbnail may hold an end marker of its own.
fn jpeg_scans(mut bytes: &[u8]) -> &[u8] {
    loop {
        let skipped = match *bytes {
            [0xff, 0xd8, ..] => 2,
            [0xff, 0xff, ..] => 1,
            [0xff, marker, high, low, ..] if marker != 0xda => 2 + usize::from(u16::from_be_bytes([high, low])),
            _ => return bytes,
        };
        bytes = bytes.get(skipped..).unwrap_or_default();
    }
}

impl std::fmt::Debug for Image {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Image({}, {} characters)", self.media_type, self.base64.len())
    }
}

/// Why bytes cannot be an [`Image`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ImageError {
    /// They are in no format that models read.
    #[error("not a PNG, JPEG, GIF or WebP picture; convert it to one of those")]
    UnknownFormat,
    /// The header cannot be read, or the end is missing.
    #[error("the picture is damaged or cut short")]
    Damaged,
    /// They pass [`Image::MAX_BYTES`] or [`Image::MAX_SIDE`].
    #[error("the picture is over {} bytes or {} pixels a side; scale it down", Image::MAX_BYTES, Image::MAX_SIDE)]
    TooLarge,
}
