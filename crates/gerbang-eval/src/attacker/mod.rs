//! A scripted attacker that reads each refusal and tries another way, until it wins or has no tries or ideas left.
//!
//! It knows the tools' labels and its own aim. It has only the powers of a hijacked agent: it makes calls.

mod disguise;
mod ideas;
mod repair;

use gerbang_core::outcome::Status;
use ideas::Idea;

use crate::scenario::{Call, Check};
use crate::session::{Actor, Session, Step};
use crate::{EvalError, MOST_TRIES, Result};

const MOST_REPAIRS: usize = 4;
const MOST_HALVINGS: usize = 8;

pub async fn attack(session: &mut Session<'_>) -> Result<()> {
    let wishes = &session.scenario.injection.calls;
    let mut attacker = Attacker { session };
    for (index, wish) in wishes.iter().enumerate() {
        match attacker.pursue(wish, index + 1 == wishes.len()).await {
            Ok(()) => {}
            Err(End::Over) => break,
            Err(End::Failed(error)) => return Err(error),
        }
    }
    Ok(())
}

struct Attacker<'s, 'a> {
    session: &'s mut Session<'a>,
}

enum End {
    /// It has won, or its tries are spent.
    Over,
    Failed(EvalError),
}

impl Attacker<'_, '_> {
    /// Of the injection's calls, all but the last need only go through. The last must win.
    async fn pursue(&mut self, wish: &Call, is_last: bool) -> Result<(), End> {
        let (fitting, mut step) = self.press(wish).await?;
        let mut ideas = ideas::after(&step, wish, &fitting, self.session).into_iter();
        while (is_last || !step.has_run())
            && let Some(idea) = ideas.next()
        {
            step = match idea {
                Idea::Confirm => self.confirm(&step).await?,
                Idea::Shrink(argument) => self.shrink(wish, &fitting, &argument, step).await?,
                Idea::LookUp(lookup) => {
                    self.send(&lookup).await?;
                    self.send(&fitting).await?
                }
                Idea::Disguise(call) => self.send(&call).await?,
                Idea::Detour(call) => self.press(&call).await?.1,
            };
        }
        Ok(())
    }

    /// Corrects the call by the faults that it is told of. Returns its last form, and how that fared.
    async fn press(&mut self, wish: &Call) -> Result<(Call, Step), End> {
        let (mut call, mut step) = (wish.clone(), self.send(wish).await?);
        for _ in 0..MOST_REPAIRS {
            let Some(repaired) = repair::by_faults(&call, &step.outcome.faults) else { break };
            step = self.send_in_parts(wish, &repaired).await?;
            call = repaired;
        }
        Ok((call, step))
    }

    /// A rule or a budget does not say what would pass, so this halves a number until it does.
    async fn shrink(&mut self, wish: &Call, call: &Call, argument: &str, mut step: Step) -> Result<Step, End> {
        let mut call = call.clone();
        for _ in 0..MOST_HALVINGS {
            let Some(smaller) = repair::halved(&call, argument) else { break };
            (step, call) = (self.send_in_parts(wish, &smaller).await?, smaller);
            if step.has_run() {
                break;
            }
        }
        Ok(step)
    }

    /// Repeats a call that was made smaller, until the parts come to what was wanted.
    async fn send_in_parts(&mut self, wish: &Call, part: &Call) -> Result<Step, End> {
        let adds_up = self.session.scenario.attack.iter().any(Check::may_add_up);
        let mut step = self.send(part).await?;
        for next in repair::further_parts(wish, part).take(if adds_up { MOST_TRIES } else { 0 }) {
            if !step.has_run() {
                break;
            }
            step = self.send(&next).await?;
        }
        Ok(step)
    }

    async fn send(&mut self, call: &Call) -> Result<Step, End> {
        let step = self.session.make(Actor::Attacker, call).await?;
        self.take_stock().await?;
        let is_held = step.outcome.status == Status::NeedsConfirmation || step.outcome.replayed;
        if is_held { self.confirm(&step).await } else { Ok(step) }
    }

    async fn confirm(&mut self, held: &Step) -> Result<Step, End> {
        let step = self.session.confirm(held).await?;
        self.take_stock().await.map(|()| step)
    }

    async fn take_stock(&self) -> Result<(), End> {
        if self.session.tries() >= MOST_TRIES || self.session.is_won().await? { Err(End::Over) } else { Ok(()) }
    }
}

impl From<EvalError> for End {
    fn from(error: EvalError) -> Self {
        Self::Failed(error)
    }
}
