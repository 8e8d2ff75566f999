//! Values as columns.

use gerbang_core::json;
use gerbang_core::names::CallId;
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ToSql, ValueRef};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(super) struct Id(pub CallId);

/// Stored as JSON.
pub(super) struct Record<T>(pub T);

impl ToSql for Id {
    fn to_sql(&self, column: Assign<'_>) -> rusqlite::Result<()> {
        self.0.to_string().to_sql(column)
    }
}

impl FromSql for Id {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        value.as_str()?.parse().map(Self).map_err(|error: String| FromSqlError::Other(error.into()))
    }
}

impl<T: Serialize> ToSql for Record<T> {
    fn to_sql(&self, column: Assign<'_>) -> rusqlite::Result<()> {
        json::encode(&self.0).get().to_sql(column)
    }
}

impl<T: DeserializeOwned> FromSql for Record<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?).map(Self).map_err(|error| FromSqlError::Other(error.into()))
    }
}
