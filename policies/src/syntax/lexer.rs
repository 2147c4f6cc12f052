//! From text to tokens. Nothing fails here: the parser explains what does not belong.

use crate::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Token {
    Word,
    Number,
    /// Text in straight double quotes, on one line.
    Quoted,
    /// `=>`
    Arrow,
    /// `->`, or an arrow sign.
    WrongArrow,
    /// A Rust pattern, which the macro found and only it understands.
    Pattern,
    Sign(char),
    End,
}

#[derive(Clone, Debug)]
pub(super) struct Lexeme {
    pub token: Token,
    pub span: Span,
    pub starts_line: bool,
}

/// The tokens of `source[range]`, ending in [`Token::End`]. `patterns` are in order.
pub(super) fn lex(source: &str, range: Span, patterns: &[Span]) -> Vec<Lexeme> {
    let mut patterns = patterns.iter().peekable();
    let mut lexemes: Vec<Lexeme> = Vec::new();
    let mut starts_line = true;
    let mut at = range.start;
    while let Some(rest) = source.get(at..range.end).filter(|rest| !rest.is_empty()) {
        let (token, length) = match patterns.next_if(|pattern| pattern.start == at) {
            Some(pattern) => (Some(Token::Pattern), pattern.len()),
            None => first_token(rest),
        };
        match token {
            Some(token) => {
                lexemes.push(Lexeme { token, span: at..at + length, starts_line });
                starts_line = false;
            }
            None => starts_line |= rest[..length].contains(is_line_end),
        }
        at += length;
    }
    let end = lexemes.last().map_or(range.start, |last| last.span.end);
    lexemes.push(Lexeme { token: Token::End, span: end..end, starts_line: true });
    lexemes
}

/// The token that `text` starts with and its length, or `None` for a blank or a comment.
fn first_token(text: &str) -> (Option<Token>, usize) {
    let run = |belongs: fn(char) -> bool| text.find(|c| !belongs(c)).unwrap_or(text.len());
    let mut chars = text.chars();
    let first = chars.next().unwrap_or(' ');
    match (first, chars.next()) {
        _ if is_blank(first) => (None, run(is_blank)),
        ('#', _) | ('/', Some('/')) => (None, run(|c| !is_line_end(c))),
        ('/', Some('*')) => match text[2..].find("*/") {
            Some(inside) => (None, inside + 4),
            None => (Some(Token::Sign('/')), text.len()),
        },
        ('=', Some('>')) => (Some(Token::Arrow), 2),
        ('-', Some('>')) => (Some(Token::WrongArrow), 2),
        ('→' | '⇒' | '⟹', _) => (Some(Token::WrongArrow), first.len_utf8()),
        ('0'..='9', _) | ('.', Some('0'..='9')) => {
            (Some(Token::Number), run(|c| matches!(c, '0'..='9' | '.' | '_')))
        }
        _ if is_word(first) => (Some(Token::Word), run(is_word)),
        ('"', _) => match text[1..].find(|c| c == '"' || is_line_end(c)) {
            Some(inside) if text[1 + inside..].starts_with('"') => {
                (Some(Token::Quoted), inside + 2)
            }
            _ => (Some(Token::Sign('"')), 1),
        },
        _ => (Some(Token::Sign(first)), first.len_utf8()),
    }
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn is_blank(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}')
}

fn is_line_end(c: char) -> bool {
    matches!(c, '\n' | '\r')
}
