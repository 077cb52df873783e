//! The lines of a file, whatever its compression, encoding and line ends.

use std::fmt::Display;
use std::io::{self, BufRead, BufReader, Cursor, Read};

use encoding_rs_io::DecodeReaderBytes;
use flate2::read::MultiGzDecoder;

use crate::sparse::Error;

const LONGEST_LINE: usize = 1 << 20;
/// Where each kind of file that is often mistaken for a matrix has its mark.
const FOREIGN: [(usize, &[u8], &str); 6] = [
    (257, b"ustar", "a tar archive: unpack it, and name the .mtx file inside"),
    (0, b"PK\x03\x04", "a zip archive: unpack it first"),
    (0, b"BZh", "compressed by bzip2: unpack it first, or use gzip"),
    (0, b"\xfd7zXZ", "compressed by xz: unpack it first, or use gzip"),
    (0, b"\x28\xb5\x2f\xfd", "compressed by zstd: unpack it first, or use gzip"),
    (0, b"MATLAB 5", "a MATLAB file, not a Matrix Market file"),
];

type Input<'a> = Box<dyn Read + 'a>;

/// The first bytes of `input`, and all of it again.
fn peek(mut input: Input) -> Result<(Vec<u8>, Input), Error> {
    let mut head = Vec::new();
    input.by_ref().take(512).read_to_end(&mut head).map_err(unreadable)?;
    Ok((head.clone(), Box::new(Cursor::new(head).chain(input))))
}

fn unreadable(cause: io::Error) -> Error {
    match cause.raw_os_error() {
        Some(_) => Error::Io(cause.to_string()),
        None => Error::BadFile(format!("the compressed data is damaged or cut short: {cause}")),
    }
}

pub struct Lines<'a> {
    input: BufReader<Input<'a>>,
    bytes: Vec<u8>,
    text: String,
    number: u64,
    after_return: bool,
    is_put_back: bool,
}

impl<'a> Lines<'a> {
    pub fn new(input: Input<'a>) -> Result<Self, Error> {
        let (mut head, mut input) = peek(input)?;
        if head.starts_with(b"\x1f\x8b") {
            (head, input) = peek(Box::new(MultiGzDecoder::new(input)))?;
        }
        let is_marked = |at: usize, mark: &[u8]| head.get(at..).is_some_and(|rest| rest.starts_with(mark));
        // An archive starts with a name that is padded with zeros; a comment may hold any word.
        if let Some((.., kind)) =
            FOREIGN.iter().find(|&&(at, mark, _)| is_marked(at, mark) && (at == 0 || head[99] == 0))
        {
            return Err(Error::BadFile(format!("this is {kind}")));
        }
        let input: Input = Box::new(DecodeReaderBytes::new(input));
        let input = BufReader::with_capacity(1 << 16, input);
        Ok(Self { input, bytes: Vec::new(), text: String::new(), number: 0, after_return: false, is_put_back: false })
    }

    /// The current line, trimmed, with typographic spaces and signs in their plain form.
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn number(&self) -> u64 {
        self.number
    }

    /// An error on the current line.
    pub fn fault(&self, cause: impl Display) -> Error {
        Error::BadFile(format!("line {}: {cause}", self.number))
    }

    /// Makes the current line the next one too.
    pub fn put_back(&mut self) {
        self.is_put_back = true;
    }

    /// Moves to the next line that is not blank, if there is one.
    pub fn advance(&mut self) -> Result<bool, Error> {
        if std::mem::take(&mut self.is_put_back) {
            return Ok(true);
        }
        while self.read_line()? {
            self.text.clear();
            match std::str::from_utf8(&self.bytes) {
                Ok(text) if text.is_ascii() => self.text.push_str(trim(text)),
                _ => {
                    let plain: String = String::from_utf8_lossy(&self.bytes).chars().filter_map(plain).collect();
                    self.text.push_str(trim(&plain));
                }
            }
            if !self.text.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn read_line(&mut self) -> Result<bool, Error> {
        self.bytes.clear();
        self.number += 1;
        loop {
            let available = self.input.fill_buf().map_err(unreadable)?;
            let Some(&first) = available.first() else { return Ok(!self.bytes.is_empty()) };
            if std::mem::take(&mut self.after_return) && first == b'\n' {
                self.input.consume(1);
                continue;
            }
            let end = available.iter().position(|&byte| byte == b'\n' || byte == b'\r');
            let len = end.unwrap_or(available.len());
            self.bytes.extend_from_slice(&available[..len]);
            self.after_return = available.get(len) == Some(&b'\r');
            self.input.consume(len + usize::from(end.is_some()));
            if self.bytes.len() > LONGEST_LINE {
                return Err(self.fault(format_args!("it is longer than the limit of {LONGEST_LINE} bytes")));
            } else if end.is_some() {
                return Ok(true);
            }
        }
    }
}

/// Spreadsheets pad short lines with separators, and DOS ends files with Ctrl-Z.
fn trim(text: &str) -> &str {
    text.trim_ascii_start().trim_end_matches([' ', '\t', '\x0c', '\x1a', ',', ';'])
}

fn plain(letter: char) -> Option<char> {
    match letter {
        '\u{feff}' | '\u{200b}' => None,
        '\u{2212}' | '\u{2013}' => Some('-'),
        _ => Some(if letter.is_whitespace() { ' ' } else { letter }),
    }
}
