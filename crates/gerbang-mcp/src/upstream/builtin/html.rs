//! A web page as plain text, with each link's absolute URL after its words.

use gerbang_core::egress::join;
use html5gum::{DefaultEmitter, StartTag, State, Token, Tokenizer};

const UNSEEN: &str = "iframe noembed noframes script style template";
const BLOCKS: &str = "article aside blockquote br dd div dt figcaption footer h1 h2 h3 h4 h5 h6 header hr li main nav \
                      option p pre section table title tr";
/// A short link is as long as its base once it is absolute, so a page could otherwise grow without bound.
const ROOM_FOR_LINKS: usize = 8 << 20;

#[derive(Default)]
struct Page {
    text: String,
    link: Option<String>,
    room_used: usize,
    unseen: usize,
    preformatted: usize,
}

pub(super) fn text(html: &str, url: &str) -> String {
    let mut emitter = DefaultEmitter::default();
    emitter.naively_switch_states(true);
    let mut page = Page::default();
    let mut tokens = Tokenizer::new_with_emitter(html, emitter);
    while let Some(Ok(token)) = tokens.next() {
        match token {
            // In SVG and XHTML, `<style/>` has no end tag to wait for.
            Token::StartTag(tag) if tag.self_closing => {
                tokens.set_state(State::Data);
                page.break_at(&tag.name);
            }
            Token::StartTag(tag) => page.open(&tag, url),
            Token::EndTag(tag) => page.close(&tag.name),
            Token::String(words) if page.unseen == 0 => page.write(&String::from_utf8_lossy(&words)),
            _ => {}
        }
    }
    page.text.trim().to_owned()
}

impl Page {
    fn open(&mut self, tag: &StartTag<()>, url: &str) {
        match tag.name.as_slice() {
            name if is_among(name, UNSEEN) => self.unseen += 1,
            b"pre" => self.preformatted += 1,
            b"td" | b"th" => self.write(" "),
            b"a" if self.room_used < ROOM_FOR_LINKS => {
                self.room_used += url.len();
                let href = tag.attributes.get(b"href".as_slice()).map(|href| String::from_utf8_lossy(href));
                let link = href.filter(|href| !href.starts_with('#')).map(|href| join(url, &href));
                self.link = link.filter(|link| link.starts_with("http")).map(|link| link.replace(' ', "%20"));
            }
            _ => {}
        }
        self.break_at(&tag.name);
    }

    fn close(&mut self, name: &[u8]) {
        match name {
            _ if is_among(name, UNSEEN) => self.unseen = self.unseen.saturating_sub(1),
            b"pre" => self.preformatted = self.preformatted.saturating_sub(1),
            b"a" => self.link.take().into_iter().for_each(|link| self.write(&format!(" <{link}>"))),
            _ => {}
        }
        self.break_at(name);
    }

    fn write(&mut self, words: &str) {
        for character in words.chars() {
            if self.preformatted > 0 || !character.is_ascii_whitespace() {
                self.text.push(character);
            } else if !self.text.ends_with([' ', '\n']) {
                self.text.push(' ');
            }
        }
    }

    fn break_at(&mut self, name: &[u8]) {
        if is_among(name, BLOCKS) {
            self.text.truncate(self.text.trim_ascii_end().len());
            self.text.push('\n');
        }
    }
}

fn is_among(name: &[u8], names: &str) -> bool {
    names.split(' ').any(|known| known.as_bytes() == name)
}
