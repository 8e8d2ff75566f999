//! The record that a write was let through, from before it is sent until no retry can need it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Entrance, Intent, RECENT};
use crate::labels::Effect;
use crate::names::{CallId, Conversation, Principal, ServerName, ToolName};
use crate::time::Timestamp;

/// A running claim that its gateway has not renewed for this long is `unknown`.
pub const LEASE: Duration = Duration::from_secs(3);
/// A result that is not known to be delivered this long after it arrived counts as missed.
const DELIVERY_TAKES: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Claim {
    pub call: CallId,
    pub principal: Principal,
    pub conversation: Conversation,
    pub server: ServerName,
    pub tool: ToolName,
    pub began: Timestamp,
    pub stage: Stage,
    /// It is kept at least until then, for `once` or a host key.
    pub needed_until: Timestamp,
    /// How long its result answers a retry while it is undelivered. `None` is for as long as that takes.
    pub(super) waits_for_retry: Option<Duration>,
    pub(super) on_error: OnError,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Running {
        lease: Timestamp,
    },
    /// The tool waits for input from the client.
    Suspended {
        until: Timestamp,
    },
    Unknown,
    Done {
        at: Timestamp,
        delivery: Delivery,
    },
    /// The tool reported an error that frees the key. Only calls that were already waiting get it.
    Freed {
        at: Timestamp,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Delivery {
    Underway,
    Missed,
    Delivered { at: Timestamp, to: CallId },
}

/// What came of a claimed write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// The claim is undone, with all that it spent.
    NeverSent,
    Unknown,
    Suspended(Duration),
    Succeeded,
    Failed,
    /// With an error that the operator knows to mean that nothing was done.
    Declined,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum OnError {
    Frees,
    Stands,
    Unknown,
}

impl Claim {
    pub(super) fn new(intent: &Intent, now: Timestamp) -> Self {
        let (labels, once) = (&intent.tool.labels, intent.tool.settings.once);
        let is_unattended = matches!(intent.entrance, Entrance::Approval(_));
        let on_error = match labels.effect.value {
            _ if once.is_some() => OnError::Unknown,
            Effect::Destructive => OnError::Stands,
            _ if labels.outbound.value || is_unattended => OnError::Stands,
            _ => OnError::Frees,
        };
        Self {
            call: intent.call,
            principal: intent.principal.clone(),
            conversation: intent.conversation.clone(),
            server: intent.tool.server.clone(),
            tool: intent.tool.name.clone(),
            began: now,
            stage: Stage::Running { lease: now.plus(LEASE) },
            needed_until: now.plus(once.unwrap_or_default()),
            waits_for_retry: if is_unattended {
                Some(intent.approvals.expire)
            } else {
                (!labels.is_labelled()).then_some(RECENT)
            },
            on_error,
        }
    }

    /// When it lapses, or may be forgotten. `None` if only a person or a retry can end it.
    pub fn due(&self) -> Option<Timestamp> {
        match self.stage {
            Stage::Running { lease: due } | Stage::Suspended { until: due } => Some(due),
            Stage::Unknown => None,
            Stage::Done { at, delivery: Delivery::Delivered { at: delivered, .. } } => {
                Some(at.max(delivered).plus(RECENT).max(self.needed_until))
            }
            Stage::Done { at, .. } => Some(at.plus(self.waits_for_retry?).max(self.needed_until)),
            Stage::Freed { at } => Some(at.plus(RECENT)),
        }
    }

    pub fn is_open(&self) -> bool {
        matches!(self.stage, Stage::Running { .. } | Stage::Suspended { .. })
    }

    pub fn was_delivered_by(&self, time: Timestamp) -> bool {
        matches!(self.stage, Stage::Done { delivery: Delivery::Delivered { at, .. }, .. } if at <= time)
    }

    /// Whether whoever was to finish it has gone silent.
    pub fn has_lapsed(&self, now: Timestamp) -> bool {
        self.is_open() && self.due().is_some_and(|due| due <= now)
    }

    /// Whether an identical call has to wait before it can be judged.
    pub fn is_in_flux(&self, now: Timestamp) -> bool {
        match self.stage {
            Stage::Done { at, delivery: Delivery::Underway } => now < at.plus(DELIVERY_TAKES),
            _ => self.is_open() && !self.has_lapsed(now),
        }
    }

    /// Extends a running claim's lease. One that has been declared `unknown` stays so.
    pub fn renew(&mut self, now: Timestamp) -> bool {
        let Stage::Running { lease } = &mut self.stage else { return false };
        *lease = now.plus(LEASE);
        true
    }

    /// Returns whether anything changed. What a person has resolved is not overwritten.
    pub fn settle(&mut self, fate: Fate, delivery: Delivery, now: Timestamp) -> bool {
        let stage = match (fate, self.on_error) {
            _ if !self.is_open() && self.stage != Stage::Unknown => self.stage,
            (Fate::NeverSent | Fate::Declined, _) | (Fate::Failed, OnError::Frees) => Stage::Freed { at: now },
            (Fate::Unknown, _) | (Fate::Failed, OnError::Unknown) => Stage::Unknown,
            (Fate::Suspended(patience), _) => Stage::Suspended { until: now.plus(patience) },
            (Fate::Succeeded, _) | (Fate::Failed, OnError::Stands) => Stage::Done { at: now, delivery },
        };
        std::mem::replace(&mut self.stage, stage) != stage
    }

    /// Notes that the result was written to the caller of `to` at that time, or with `None` that this caller
    /// turned out to have given up. Returns whether anything changed.
    pub fn note_delivery(&mut self, to: CallId, written: Option<Timestamp>) -> bool {
        let Stage::Done { delivery, .. } = &mut self.stage else { return false };
        let noted = match (*delivery, written) {
            (Delivery::Delivered { to: first, .. }, None) if first == to => Delivery::Missed,
            (Delivery::Delivered { .. }, _) => *delivery,
            (_, Some(at)) => Delivery::Delivered { at, to },
            (_, None) => Delivery::Missed,
        };
        std::mem::replace(delivery, noted) != noted
    }
}
