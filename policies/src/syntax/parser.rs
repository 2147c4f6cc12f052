//! Moving through tokens, and saying what was expected.

use super::lexer::{Lexeme, Token, lex};
use crate::diagnostic::quoted;
use crate::{Diagnostic, Span};

pub(crate) type Parsed<T> = Result<T, Diagnostic>;

pub(crate) struct Parser<'a> {
    source: &'a str,
    lexemes: Vec<Lexeme>,
    at: usize,
    /// Whether the text is one value alone, so that a comma in it cannot start the next item.
    pub(super) lone_value: bool,
}

impl<'a> Parser<'a> {
    /// A parser for a list of settings and rows.
    pub fn new(source: &'a str, patterns: &[Span]) -> Parser<'a> {
        Parser { source, lexemes: lex(source, 0..source.len(), patterns), at: 0, lone_value: false }
    }

    /// Reads all of `source[range]` as one value.
    pub fn whole<T>(
        source: &'a str,
        range: Span,
        read: impl FnOnce(&mut Parser<'a>) -> Parsed<T>,
    ) -> Parsed<T> {
        let mut parser =
            Parser { source, lexemes: lex(source, range, &[]), at: 0, lone_value: true };
        let value = read(&mut parser)?;
        if parser.peek(0) != Token::End {
            return Err(
                parser.unexpected_or("the end of the value", "remove what follows the value")
            );
        }
        Ok(value)
    }

    /// Reads the value of a setting, which may stand in quotes.
    pub fn value<T>(&mut self, read: impl FnOnce(&mut Parser<'a>) -> Parsed<T>) -> Parsed<T> {
        if self.peek(0) == Token::Quoted {
            let span = self.advance();
            Parser::whole(self.source, span.start + 1..span.end - 1, read)
        } else {
            read(self)
        }
    }

    fn lexeme(&self, ahead: usize) -> &Lexeme {
        &self.lexemes[(self.at + ahead).min(self.lexemes.len() - 1)]
    }

    pub fn peek(&self, ahead: usize) -> Token {
        self.lexeme(ahead).token
    }

    /// The last token taken.
    pub fn last(&self) -> Token {
        self.lexemes[self.at.saturating_sub(1)].token
    }

    pub fn starts_line(&self, ahead: usize) -> bool {
        self.lexeme(ahead).starts_line
    }

    /// Whether the token after the next one follows it with no space between.
    pub fn is_joined(&self) -> bool {
        self.lexeme(0).span.end == self.lexeme(1).span.start
    }

    /// Where the next token is.
    pub fn span(&self) -> Span {
        self.lexeme(0).span.clone()
    }

    /// The next token as it was typed.
    pub fn text(&self) -> &'a str {
        self.slice(&self.span())
    }

    pub fn slice(&self, span: &Span) -> &'a str {
        self.source.get(span.clone()).unwrap_or_default()
    }

    /// From the start of `first` to the end of the last token taken.
    pub fn since(&self, first: &Span) -> Span {
        first.start..self.lexemes[self.at.saturating_sub(1)].span.end.max(first.start)
    }

    pub fn advance(&mut self) -> Span {
        let span = self.span();
        self.at = (self.at + 1).min(self.lexemes.len() - 1);
        span
    }

    pub fn eat(&mut self, token: Token) -> bool {
        let found = self.peek(0) == token;
        if found {
            self.advance();
        }
        found
    }

    pub fn at_word(&self, word: &str) -> bool {
        self.is_word(0, word)
    }

    pub fn is_word(&self, ahead: usize, word: &str) -> bool {
        let Lexeme { token, span, .. } = self.lexeme(ahead);
        *token == Token::Word && self.slice(span).eq_ignore_ascii_case(word)
    }

    pub fn eat_word(&mut self, word: &str) -> bool {
        self.at_word(word) && self.eat(Token::Word)
    }

    /// Takes a word that must be one of `known`, and gives its place among them.
    pub fn one_of(&mut self, noun: &str, known: &[&str]) -> Parsed<usize> {
        if self.peek(0) != Token::Word || self.at_item() {
            let article = if noun.starts_with(['a', 'o']) { "an" } else { "a" };
            let help = format!("use one of `{}`", known.join("`, `"));
            return Err(self.unexpected_or(&format!("{article} {noun}"), &help));
        }
        let (word, span) = (self.text(), self.advance());
        let place = known.iter().position(|name| name.eq_ignore_ascii_case(word));
        place.ok_or_else(|| Diagnostic::unknown(span, noun, word, known))
    }

    /// Whether a setting or a row starts here.
    pub fn at_item(&self) -> bool {
        match self.peek(0) {
            Token::Pattern => true,
            Token::Word => {
                matches!(self.peek(1), Token::Arrow | Token::WrongArrow | Token::Sign('=' | '|'))
            }
            _ => false,
        }
    }

    /// Reads each item of a list whose commas are optional, going on after a mistake.
    pub fn items(
        &mut self,
        findings: &mut Vec<Diagnostic>,
        mut item: impl FnMut(&mut Parser<'a>, &mut Vec<Diagnostic>) -> Parsed<()>,
    ) {
        while findings.len() <= crate::MAX_FINDINGS {
            while self.eat(Token::Sign(',')) {}
            if self.peek(0) == Token::End {
                break;
            }
            let start = self.at;
            if let Err(finding) = item(self, findings) {
                findings.push(finding);
                self.at = self.at.max(start + 1);
                self.skip_to_item();
            }
        }
    }

    /// Whether the item just read has nothing more to it.
    pub fn at_item_end(&self) -> bool {
        self.peek(0) == Token::Sign(',') || self.starts_line(0) || self.at_item()
    }

    fn skip_to_item(&mut self) {
        while self.peek(0) != Token::End {
            let after_break = matches!(self.last(), Token::Sign(',' | ';'));
            if self.at_item() && (after_break || self.starts_line(0)) {
                break;
            }
            self.advance();
        }
    }

    /// Every such token in the text, whether read, passed over or still to come.
    pub fn all(&self, token: Token) -> impl Iterator<Item = Span> {
        self.lexemes
            .iter()
            .filter(move |lexeme| lexeme.token == token)
            .map(|found| found.span.clone())
    }

    /// Like [`Parser::unexpected`], with `help` unless the token has a cause of its own.
    pub fn unexpected_or(&self, expected: &str, help: &str) -> Diagnostic {
        let finding = self.unexpected(expected);
        if finding.help.is_some() { finding } else { finding.with_help(help) }
    }

    /// The next token does not belong: names the cause if it is a common one.
    pub fn unexpected(&self, expected: &str) -> Diagnostic {
        let text = quoted(self.text());
        let at = |message: String| Diagnostic::new(self.span(), message);
        let found = |what: &str| at(format!("expected {expected}, found {what}"));
        match self.peek(0) {
            Token::End => found("nothing"),
            Token::WrongArrow => found(&text).with_help("a row's arrow is `=>`"),
            Token::Sign('“' | '”' | '„' | '‘' | '’' | '‚' | '«' | '»') => {
                at(format!("{text} is a curly quote"))
                    .with_help("use straight double quotes (\"), or none")
            }
            Token::Sign('\'') => found(&text).with_help("use double quotes (\"), or none"),
            Token::Sign('"') => {
                at("this quote is not closed".into()).with_help("close it with \" on the same line")
            }
            Token::Sign('/') if self.text().starts_with("/*") => {
                let start = self.span().start;
                Diagnostic::new(start..start + 2, "this comment is not closed")
                    .with_help("close it with `*/`")
            }
            Token::Sign(';') => found(&text).with_help("the separator is a comma"),
            Token::Sign(sign) if sign.is_control() => {
                found(&format!("the control character U+{:04X}", sign as u32))
                    .with_help("remove it; text copied from a terminal may carry colour codes")
            }
            Token::Sign(sign) if !sign.is_ascii() => {
                found(&format!("{text} (U+{:04X})", sign as u32))
                    .with_help("outside comments, a policy is plain ASCII")
            }
            _ => found(&text),
        }
    }
}
