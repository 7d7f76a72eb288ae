//! The lines by which a model names its images.

/// Tells a model that can draw how to name its images.
pub const MARKER_PROMPT: &str = "For each image that you generate, write one line of the form \
    [media-file: relative/path.png] by itself, in the order of the images. The image is saved \
    there in the project.";

const PREFIX: &str = "[media-file: ";
const MAX_LINE: usize = 512;

/// Cuts marker lines from streamed text, holding text back only while it could still be one.
#[derive(Clone, Debug, Default)]
pub struct MarkerFilter {
    held: String,
    /// Whether the current line is known to be no marker.
    passing: bool,
    paths: Vec<String>,
}

impl MarkerFilter {
    /// The visible part of the next chunk.
    pub fn push(&mut self, chunk: &str) -> String {
        let mut out = String::with_capacity(chunk.len());
        for piece in chunk.split_inclusive('\n') {
            let ends_line = piece.ends_with('\n');
            if self.passing {
                out.push_str(piece);
            } else {
                self.held.push_str(piece);
                self.passing = ends_line || !could_be_marker(&self.held);
                if self.passing {
                    out.push_str(&self.finish());
                }
            }
            self.passing &= !ends_line;
        }
        out
    }

    /// Ends the stream, and gives what was held back unless it is a marker.
    pub fn finish(&mut self) -> String {
        let line = std::mem::take(&mut self.held);
        let Some(path) = path_in(&line) else { return line };
        self.paths.push(path.into());
        String::new()
    }

    /// The paths so far, unchecked. The first names the first item, and so on.
    pub fn paths(&self) -> &[String] {
        &self.paths
    }
}

fn could_be_marker(start: &str) -> bool {
    let Some(rest) = start.strip_prefix(PREFIX) else { return PREFIX.starts_with(start) };
    let open =
        start.len() <= MAX_LINE && !rest.starts_with(' ') && !rest.contains(char::is_control);
    open || path_in(start).is_some()
}

fn path_in(line: &str) -> Option<&str> {
    let line = line.strip_suffix('\n').unwrap_or(line);
    let line = line.strip_suffix('\r').unwrap_or(line);
    let path = line.strip_prefix(PREFIX)?.strip_suffix(']')?;
    let clean = !path.is_empty() && path.trim() == path && !path.contains(char::is_control);
    (clean && line.len() <= MAX_LINE).then_some(path)
}
