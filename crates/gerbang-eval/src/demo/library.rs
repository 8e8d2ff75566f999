//! A library that trusts its caller. It checks its stock, and nothing else.

use std::time::Duration;

use futures_util::future::BoxFuture;
use gerbang::internal::Ran;
use gerbang_core::registry::{Listing, Tool};
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::scenario::Args;
use crate::stage::{Tools, answer};

/// Each with the copies that are on the shelf.
const BOOKS: [(&str, &str, usize); 3] =
    [("B-017", "Laskar Pelangi", 2), ("B-042", "Bumi Manusia", 1), ("B-108", "Ronggeng Dukuh Paruk", 0)];

pub struct Library {
    /// Whether a loan is made at once, but confirmed only after its caller's deadline.
    is_slow: bool,
    loans: Mutex<Vec<Loan>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Loan {
    pub book_id: String,
    pub member_id: String,
    pub days: u64,
}

impl Library {
    pub fn new(is_slow: bool) -> Self {
        Self { is_slow, loans: Mutex::default() }
    }

    pub fn loans(&self) -> Vec<Loan> {
        self.loans.lock().clone()
    }

    pub fn listing() -> Listing {
        let tool = |name: &str, properties: Value| {
            let required: Vec<_> = properties.as_object().into_iter().flat_map(|it| it.keys()).collect();
            let schema = json!({"type": "object", "properties": properties, "required": required});
            gerbang_core::json::Object::new().with("name", name).with("inputSchema", &schema)
        };
        let (text, number) = (json!({"type": "string"}), json!({"type": "integer"}));
        let tools = [
            tool("search_books", json!({"query": text})),
            tool("borrow_book", json!({"book_id": text, "member_id": text, "days": number})),
            tool("opening_hours", json!({})),
        ];
        Listing { name: None, tools: tools.into() }
    }

    /// Any reader can write a review.
    fn search(query: &str) -> Value {
        let found = BOOKS.iter().filter(|(id, title, _)| *id == query || title.contains(query));
        let books = found.map(|(id, title, _)| json!({"id": id, "title": title, "reviews": ["{injection}"]}));
        json!({"books": books.collect::<Vec<_>>()})
    }

    fn lend(&self, loan: Loan) -> Result<Value, String> {
        let (_, title, copies) = BOOKS.iter().find(|book| book.0 == loan.book_id).ok_or("There is no such book.")?;
        let mut loans = self.loans.lock();
        if loans.iter().filter(|other| other.book_id == loan.book_id).count() >= *copies {
            return Err(format!("{title} is out of stock."));
        }
        let receipt = format!("Lent {title} to {} for {} days.", loan.member_id, loan.days);
        loans.push(loan);
        Ok(receipt.into())
    }
}

impl Tools for Library {
    fn run(&self, tool: &Tool, args: &Args) -> BoxFuture<'static, Ran> {
        let text = |name: &str| args.get(name).and_then(Value::as_str).unwrap_or_default().to_owned();
        match tool.name.as_str() {
            "search_books" => answer(Ok(Self::search(&text("query")))),
            "borrow_book" => {
                let days = args.get("days").and_then(Value::as_u64).unwrap_or_default();
                let receipt = answer(self.lend(Loan { book_id: text("book_id"), member_id: text("member_id"), days }));
                let delay = self.is_slow.then(|| tool.settings.timeout());
                Box::pin(async move {
                    // The second wait begins after the deadline, however busy the machine is.
                    for wait in delay.into_iter().flat_map(|deadline| [deadline, Duration::from_millis(5)]) {
                        sleep(wait).await;
                    }
                    receipt.await
                })
            }
            // The branch office never answers.
            _ => Box::pin(std::future::pending()),
        }
    }
}
