//! Telling an image's type from its first bytes.

/// An image format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ImageType {
    Png,
    Jpeg,
    Gif,
    Webp,
    Avif,
    Heic,
    Bmp,
    Tiff,
    /// Can hold scripts: show it only where they cannot run.
    Svg,
}

impl ImageType {
    /// Its MIME type.
    pub fn mime(self) -> &'static str {
        self.names().0
    }

    /// Its usual file extension, without the dot.
    pub fn extension(self) -> &'static str {
        self.names().1[0]
    }

    pub(super) fn has_extension(self, extension: &str) -> bool {
        self.names().1.iter().any(|it| it.eq_ignore_ascii_case(extension))
    }

    fn names(self) -> (&'static str, &'static [&'static str]) {
        match self {
            Self::Png => ("image/png", &["png"]),
            Self::Jpeg => ("image/jpeg", &["jpg", "jpeg"]),
            Self::Gif => ("image/gif", &["gif"]),
            Self::Webp => ("image/webp", &["webp"]),
            Self::Avif => ("image/avif", &["avif"]),
            Self::Heic => ("image/heic", &["heic", "heif"]),
            Self::Bmp => ("image/bmp", &["bmp"]),
            Self::Tiff => ("image/tiff", &["tiff", "tif"]),
            Self::Svg => ("image/svg+xml", &["svg"]),
        }
    }
}

/// The type that `bytes` really have. The first 4 KiB are enough.
pub fn sniff(bytes: &[u8]) -> Option<ImageType> {
    let at =
        |offset, magic: &[u8]| bytes.get(offset..).is_some_and(|it: &[u8]| it.starts_with(magic));
    Some(match () {
        () if at(0, b"\x89PNG\r\n\x1a\n") => ImageType::Png,
        () if at(0, b"\xFF\xD8\xFF") => ImageType::Jpeg,
        () if at(0, b"GIF87a") || at(0, b"GIF89a") => ImageType::Gif,
        () if at(0, b"RIFF") && at(8, b"WEBP") => ImageType::Webp,
        () if at(4, b"ftypavif") || at(4, b"ftypavis") => ImageType::Avif,
        () if at(4, b"ftypheic") || at(4, b"ftypheix") => ImageType::Heic,
        () if at(0, b"BM") && at(6, &[0; 4]) => ImageType::Bmp,
        () if at(0, b"II*\0") || at(0, b"MM\0*") => ImageType::Tiff,
        () => return root_is_svg(bytes.get(..4096).unwrap_or(bytes)).then_some(ImageType::Svg),
    })
}

fn root_is_svg(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    let mut rest = text.trim_start_matches('\u{FEFF}').trim_start();
    while rest.starts_with("<?") || rest.starts_with("<!") {
        let end = if rest.starts_with("<!--") { "-->" } else { ">" };
        rest = rest.split_once(end).map_or("", |(_, after)| after.trim_start());
    }
    rest.strip_prefix("<svg").is_some_and(|it| it.starts_with([' ', '\t', '\r', '\n', '>', '/']))
}
