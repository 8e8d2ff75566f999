//! Parses a statement, and walks all of its tree for anything but a query.

use std::ops::ControlFlow;

use sqlparser::ast::{Query, Select, Statement, Visit, Visitor};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Location, Token, TokenWithSpan, Tokenizer};

use super::Objection;
use super::dialect::Metered;

const MOST_BRACKETS: usize = 32;
/// `1 + 1 + …` is parsed in a loop, into a tree that is as deep as the chain is long.
const LONGEST_CHAIN: usize = 2000;
/// A subquery takes several of the parser's levels.
const MOST_LEVELS: usize = 6 * MOST_BRACKETS;

/// The first dialect that parses the text decides.
pub(super) fn check(sql: &str) -> Result<(), Objection> {
    let mut furthest = Location::new(1, 1);
    for dialect in Metered::all() {
        let tokens = match Tokenizer::new(&dialect, sql).tokenize_with_location() {
            Ok(tokens) if is_shallow(&tokens) => with_known_operators(tokens),
            Ok(_) => return Err(Objection::TooIntricate),
            Err(error) => {
                furthest = furthest.max(error.location);
                continue;
            }
        };
        let mut parser = Parser::new(&dialect).with_recursion_limit(MOST_LEVELS).with_tokens_with_locations(tokens);
        match parser.parse_statements().as_deref() {
            Ok([statement]) if parser.peek_token().token == Token::EOF => {
                return statement.visit(&mut OnlyQueries).break_value().map_or(Ok(()), Err);
            }
            Ok([]) => return Err(Objection::NoQuery),
            Ok([_, _, ..]) => return Err(Objection::Several),
            Err(ParserError::RecursionLimitExceeded) => return Err(Objection::TooIntricate),
            Ok(_) => furthest = furthest.max(parser.peek_token().span.start),
            Err(error) => furthest = furthest.max(location_of(error).unwrap_or(parser.get_current_token().span.end)),
        }
    }
    Err(Objection::Unparsed(furthest.line, furthest.column))
}

/// The parser lacks SQLite's `NOT GLOB` and MySQL's `a MOD 2`. These stand-ins fit the same places.
fn with_known_operators(mut tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    let mut code: Vec<_> = tokens.iter_mut().filter(|it| !matches!(it.token, Token::Whitespace(_))).collect();
    let is = |token: &Token, keyword| matches!(token, Token::Word(word) if word.keyword == keyword);
    for at in 1..code.len() {
        let (first, second) = (&code[at - 1].token, &code[at].token);
        if is(first, Keyword::NOT) && is(second, Keyword::GLOB) {
            code[at].token = Token::make_keyword("LIKE");
        } else if is(first, Keyword::MOD) && matches!(second, Token::Number(..)) {
            code[at - 1].token = Token::Mod;
        }
    }
    tokens
}

/// The rest of the message is left out, since it quotes the query.
fn location_of(error: &ParserError) -> Option<Location> {
    let message = error.to_string();
    let (line, column) = message.rsplit_once(" at Line: ")?.1.split_once(", Column: ")?;
    Some(Location::new(line.parse().ok()?, column.parse().ok()?))
}

/// Bounds the depth of the tree before it is built, since walking, copying and dropping it are all recursive.
fn is_shallow(tokens: &[TokenWithSpan]) -> bool {
    // For the current bracket and those around it: the tokens since its last comma, and the most before that.
    let (mut chain, mut longest, mut outer) = (0, 0, Vec::new());
    tokens.iter().all(|it| {
        (chain, longest) = match it.token {
            Token::Whitespace(_) => (chain, longest),
            Token::Comma => (0, chain.max(longest)),
            Token::LParen | Token::LBracket | Token::LBrace => {
                outer.push((chain, longest));
                (chain + 1, 0)
            }
            Token::RParen | Token::RBracket | Token::RBrace => {
                let (before, longest_before) = outer.pop().unwrap_or_default();
                (chain.max(longest).max(before) + 1, longest_before)
            }
            _ => (chain + 1, longest),
        };
        chain <= LONGEST_CHAIN && outer.len() <= MOST_BRACKETS
    })
}

struct OnlyQueries;

impl Visitor for OnlyQueries {
    type Break = Objection;

    fn pre_visit_statement(&mut self, statement: &Statement) -> ControlFlow<Objection> {
        match statement {
            Statement::Query(_)
            | Statement::Explain { .. }
            | Statement::ExplainTable { .. }
            | Statement::ShowCharset(_)
            | Statement::ShowCollation { .. }
            | Statement::ShowColumns { .. }
            | Statement::ShowCreate { .. }
            | Statement::ShowDatabases { .. }
            | Statement::ShowProcessList { .. }
            | Statement::ShowSchemas { .. }
            | Statement::ShowStatus { .. }
            | Statement::ShowTables { .. }
            | Statement::ShowVariable { .. }
            | Statement::ShowVariables { .. } => ControlFlow::Continue(()),
            _ => ControlFlow::Break(Objection::NoQuery),
        }
    }

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<Objection> {
        if query.locks.is_empty() { ControlFlow::Continue(()) } else { ControlFlow::Break(Objection::Locks) }
    }

    fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<Objection> {
        if select.into.is_none() { ControlFlow::Continue(()) } else { ControlFlow::Break(Objection::Writes("INTO")) }
    }
}
