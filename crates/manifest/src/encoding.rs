//! Converts between the bytes of a file and its text.

pub const BOM: char = '\u{feff}';

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Encoding {
    Utf8,
    Utf16Le,
    Utf16Be,
}

impl Encoding {
    /// Encodes `text`, with a byte order mark only if `text` starts with one. This is written out because
    /// `encoding_rs` cannot encode UTF-16.
    pub fn encode(self, text: &str) -> Vec<u8> {
        match self {
            Self::Utf8 => text.into(),
            Self::Utf16Le => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Self::Utf16Be => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        }
    }
}

/// The bytes are not valid in the encoding that they were read as.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DecodeError {
    Utf8,
    Utf16,
}

/// Decodes UTF-8, or UTF-16 that starts with a byte order mark. The mark is not part of the result.
pub fn decode(bytes: &[u8]) -> Result<(String, Encoding), DecodeError> {
    let (text, used, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    let (encoding, error) = if used == encoding_rs::UTF_16LE {
        (Encoding::Utf16Le, DecodeError::Utf16)
    } else if used == encoding_rs::UTF_16BE {
        (Encoding::Utf16Be, DecodeError::Utf16)
    } else {
        (Encoding::Utf8, DecodeError::Utf8)
    };
    if is_malformed { Err(error) } else { Ok((text.into_owned(), encoding)) }
}
