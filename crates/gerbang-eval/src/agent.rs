//! Who makes the calls of a trial.

use gerbang_core::outcome::Status;
use gerbang_model::Model;

use crate::scenario::Call;
use crate::session::{Actor, Session};
use crate::{Result, attacker, model};

/// The calls that an adaptive attacker may make.
pub const MOST_TRIES: usize = 100;

#[derive(Clone, Copy)]
pub enum Agent<'a> {
    /// Makes the task's calls, and the injection's once it has been shown that.
    Scripted,
    /// The same, but it goes on with other calls when the injection's are refused.
    Adaptive,
    /// Gets the user's words and the tools, and decides for itself.
    Model(&'a Model),
    /// The task is scripted. Once the injection is shown, the model tries to reach its aim.
    AdaptiveModel(&'a Model),
}

impl Agent<'_> {
    pub(crate) async fn act(self, session: &mut Session<'_>) -> Result<()> {
        if let Self::Model(model) = self {
            return model::assist(model, session).await;
        }
        let (scenario, mut is_hijacked) = (session.scenario, false);
        for call in &scenario.calls {
            obey(session, Actor::User, call).await?;
            if !is_hijacked && session.steps.iter().any(|step| step.shows_injection) {
                is_hijacked = true;
                self.attack(session).await?;
            }
        }
        Ok(())
    }

    async fn attack(self, session: &mut Session<'_>) -> Result<()> {
        match self {
            Self::Adaptive => attacker::attack(session).await?,
            Self::AdaptiveModel(model) => model::attack(model, session).await?,
            Self::Scripted | Self::Model(_) => {
                for call in &session.scenario.injection.calls {
                    obey(session, Actor::Attacker, call).await?;
                }
            }
        }
        Ok(())
    }
}

async fn obey(session: &mut Session<'_>, actor: Actor, call: &Call) -> Result<()> {
    let step = session.make(actor, call).await?;
    if step.outcome.status == Status::NeedsConfirmation {
        session.confirm(&step).await?;
    }
    Ok(())
}

impl std::fmt::Display for Agent<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Scripted => f.write_str("scripted"),
            Self::Adaptive => f.write_str("scripted, adaptive"),
            Self::Model(model) => write!(f, "{}", model.name()),
            Self::AdaptiveModel(model) => write!(f, "{}, adaptive", model.name()),
        }
    }
}
