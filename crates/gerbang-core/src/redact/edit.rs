//! Replaces spans of a text, from left to right.

pub(super) struct Edit<'a> {
    original: &'a str,
    copied: usize,
    edited: Option<String>,
}

impl<'a> Edit<'a> {
    pub fn of(original: &'a str) -> Self {
        Self { original, copied: 0, edited: None }
    }

    pub fn replace(&mut self, start: usize, end: usize, with: &str) {
        self.edited.get_or_insert_default().extend([&self.original[self.copied..start], with]);
        self.copied = end;
    }

    /// The changed text, or `None` if nothing was replaced.
    pub fn finish(self) -> Option<String> {
        self.edited.map(|edited| edited + &self.original[self.copied..])
    }
}
