//! The `meters` and `spends` tables.

use gerbang_core::amount::Amount;
use gerbang_core::ledger::{Charge, Usage};
use gerbang_core::names::CallId;
use gerbang_core::time::Timestamp;

use super::Tx;
use super::columns::Id;
use crate::error::Fault;

impl Tx<'_> {
    pub(super) fn usage(&self, charge: &Charge) -> Result<Usage, Fault> {
        let expire =
            "DELETE FROM spends WHERE meter = (SELECT id FROM meters WHERE namespace = ? AND name = ?) AND due <= ?";
        self.execute(expire, (self.namespace, &charge.meter, self.now.0))?;
        let meter =
            self.one("SELECT id, total FROM meters WHERE namespace = ? AND name = ?", (self.namespace, &charge.meter))?;
        let Some((meter, total)) = meter else { return Ok(Usage::default()) };
        let frees =
            charge.excess(Amount(total)).filter(|excess| excess.0 <= total).map(|excess| self.frees(meter, excess));
        Ok(Usage { used: Amount(total), frees: frees.transpose()?.flatten() })
    }

    pub(super) fn spend(&self, call: CallId, charge: &Charge) -> Result<(), Fault> {
        self.execute("INSERT OR IGNORE INTO meters (namespace, name) VALUES (?, ?)", (self.namespace, &charge.meter))?;
        let spend = "INSERT OR IGNORE INTO spends SELECT ?, id, ?, ? FROM meters WHERE namespace = ? AND name = ?";
        self.execute(spend, (Id(call), charge.amount.0, self.now.plus(charge.per).0, self.namespace, &charge.meter))
            .map(drop)
    }

    pub(super) fn refund(&self, call: CallId) -> Result<(), Fault> {
        self.execute("DELETE FROM spends WHERE call = ?", [Id(call)]).map(drop)
    }

    /// When this much will have left the meter's window.
    fn frees(&self, meter: i64, Amount(mut excess): Amount) -> Result<Option<Timestamp>, Fault> {
        let mut oldest_first =
            self.sql.prepare_cached("SELECT amount, due FROM spends WHERE meter = ? ORDER BY due")?;
        for spend in oldest_first.query_map([meter], |row| <(i64, i64)>::try_from(row))? {
            let (amount, due) = spend?;
            excess -= amount;
            if excess <= 0 {
                return Ok(Some(Timestamp(due)));
            }
        }
        Ok(None)
    }
}
