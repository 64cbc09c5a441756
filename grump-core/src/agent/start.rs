//! Checks a run against its session, and settles what it runs with.

use std::sync::Arc;

use super::budget::Budget;
use super::checkpoints::Checkpointer;
use super::journal::Journal;
use super::member::Team;
use super::output::OutputRule;
use super::prompt::check_prompt;
use super::run::Run;
use crate::session::{Overrides, Setup, State, check_session_id};
use crate::{AgentError, ModelInfo, Outcome, SessionError, SessionStore};

/// What a run works under.
pub(super) struct Terms {
    pub(super) team: Team,
    pub(super) sessions: Option<Arc<dyn SessionStore>>,
    pub(super) budget: Arc<Budget>,
    pub(super) checkpointer: Checkpointer,
    /// All of this, as far as a journal can hold it.
    pub(super) setup: Setup,
}

/// Takes up the run's session. Nothing is written.
pub(super) async fn open(run: &mut Run, journal: &mut Journal) -> Result<Terms, AgentError> {
    if let Some(prompt) = &run.prompt {
        check_prompt(prompt)?;
    }
    let sessions = match &run.parent {
        Some(parent) => parent.sessions.clone(),
        None => {
            check_session_id(journal.session()).map_err(AgentError::invalid)?;
            run.harness.script.as_ref().map(|script| script.store()).or(run.agent.settings.sessions.clone())
        }
    };
    match &sessions {
        Some(store) => journal.open(&**store).await?,
        None if run.session.is_some() && run.parent.is_none() => {
            return Err(AgentError::invalid("a session id needs a session store; give the agent one with `sessions`"));
        }
        None => {}
    }
    check_session(run, journal)?;
    // A sub-agent that has begun goes on from where it was.
    if run.parent.is_some() && !journal.state().messages.is_empty() {
        run.prompt = None;
    }
    run.overrides.code.has_state &= run.agent.settings.computes_from_state();
    let overrides = match run.prompt {
        Some(_) => run.overrides.clone(),
        None => resumed_overrides(&run.overrides, journal.state())?,
    };
    if let Some(schema) = overrides.output_schema.clone().filter(|_| run.output.is_none()) {
        run.output = Some(OutputRule::of_schema(schema, run.agent.settings.output_retries));
    }
    terms(run, overrides, sessions, journal)
}

fn check_session(run: &Run, journal: &Journal) -> Result<(), AgentError> {
    let state = journal.state();
    if state.messages.is_empty() && state.prompts == 0 {
        return if run.prompt.is_none() {
            Err(SessionError::NotFound(journal.session().to_owned()).into())
        } else {
            Ok(())
        };
    }
    if !run.history.is_empty() {
        return Err(AgentError::invalid(
            "a stored session has its own history; drop `history`, or use a new session id",
        ));
    }
    if state.scope == run.scope && state.messages.is_empty() && run.prompt.is_none() {
        return Err(AgentError::invalid("the session was rewound to its start; give it a prompt"));
    }
    if state.scope == run.scope {
        return Ok(());
    }
    let has_same_owner = state.scope.tenant == run.scope.tenant && state.scope.user == run.scope.user;
    let is_own = has_same_owner && state.scope.session.is_none();
    Err(AgentError::invalid(match &state.scope.project {
        Some(project) if is_own => {
            format!("the session belongs to the project {project:?}; continue it there, in the scope that it began in")
        }
        _ => "the session belongs to another scope; give the run the `scope` that it began in".to_owned(),
    }))
}

/// A resumed run keeps its own settings unless it is given others. Falling back on the agent's model or approver
/// could send the history to another vendor, or allow what the run's own approver would not.
fn resumed_overrides(given: &Overrides, state: &State) -> Result<Overrides, AgentError> {
    let known = &state.setup.overrides;
    let may_need_validating = known.code.has_validator && state.outcome != Some(Outcome::Completed);
    let mut needs = state.rounds().map(|round| round.needs).chain([known.code]);
    if let Some(name) = needs.find_map(|needs| needs.missing_from(given.code))
        && (state.has_work() || may_need_validating)
    {
        return Err(AgentError::invalid(format!("this run began with its own {name}; resume it with `{name}` too")));
    }
    let instructions = if given.instructions.is_empty() { &known.instructions } else { &given.instructions };
    Ok(Overrides {
        instructions: instructions.clone(),
        only_tools: given.only_tools.clone().or_else(|| known.only_tools.clone()),
        max_steps: given.max_steps.or(known.max_steps),
        max_cost: given.max_cost.or(known.max_cost),
        output_schema: given.output_schema.clone().or_else(|| known.output_schema.clone()),
        ..given.clone()
    })
}

fn terms(
    run: &mut Run,
    mut overrides: Overrides,
    sessions: Option<Arc<dyn SessionStore>>,
    journal: &Journal,
) -> Result<Terms, AgentError> {
    let settings = &run.agent.settings;
    let parent = run.parent.as_ref();
    let max_cost = overrides.max_cost.or(settings.max_cost);
    if max_cost.is_some_and(|limit| limit.is_nan() || limit < 0.0) {
        return Err(AgentError::invalid("the cost limit must be zero or more"));
    }
    // JSON has no form for infinity.
    overrides.max_cost = overrides.max_cost.map(|limit| limit.min(f64::MAX));
    let max_steps = overrides.max_steps.unwrap_or(settings.max_steps);
    let approver = run.approver.as_ref().or(parent.map(|parent| &parent.approver)).or(settings.approver.as_ref());

    let mut host_settings = journal.state().setup.settings.clone();
    host_settings.extend(settings.session_settings.clone());
    host_settings.append(&mut run.session_settings);
    // A sub-agent's changes count as those of the call that it works on.
    let checkpoints = settings.checkpoints.clone().filter(|_| sessions.is_some() && parent.is_none());
    let checkpoints = checkpoints.filter(|_| run.harness.script.is_none());
    let team = Team {
        prompt_number: journal.state().prompts.saturating_add(run.prompt.is_some().into()),
        first: run.agent.clone(),
        approver: approver.cloned(),
        session: journal.session().to_owned(),
        scope: run.scope.clone(),
        inherited_hooks: parent.map(|parent| parent.hooks.all.clone()).unwrap_or_default(),
        inherited_state: parent.map(|parent| parent.hooks.cx.state.clone()).unwrap_or_default(),
        inherits_read_only: parent.is_some_and(|parent| parent.rules.is_read_only),
        run_state: std::mem::take(&mut run.state),
        run_tools: std::mem::take(&mut run.tools),
        run_instructions: overrides.instructions.clone(),
        only_tools: overrides.only_tools.clone(),
        harness: run.harness.clone(),
    };
    Ok(Terms {
        team,
        sessions,
        checkpointer: Checkpointer::new(checkpoints, run.cancel.clone()),
        budget: Budget::new(max_steps, max_cost, parent.map(|parent| parent.budget.clone())),
        setup: Setup { model: Some(run.agent.provider.info().name()), settings: host_settings, overrides },
    })
}

pub(super) fn check_price(model: &ModelInfo, budget: &Budget) -> Result<(), AgentError> {
    if budget.has_cost_limit() && model.pricing.is_none() {
        return Err(AgentError::invalid(format!(
            "the price of {} is unknown, so a cost limit cannot be kept; add its price to the catalog, or drop the limit",
            model.name()
        )));
    }
    Ok(())
}
