//! Checks that any memory store should pass.

use std::sync::Arc;

use super::{Checked, Failure, failures, same};
use crate::{Agent, MemoryError, MemoryStore, NewMemory, RecallQuery, Scope, ScriptedProvider};

/// Runs every check on an empty `store`, and gives those that failed. It leaves memories in the store.
///
/// The checks cover ids, order, scopes, forgetting, queries that look like search syntax, and an agent's run. Each
/// asks in a memory's own words, so they say nothing of how well the store ranks.
///
/// ```
/// # use grump_core as grump;
/// # async fn example(store: impl grump::MemoryStore + 'static) {
/// assert_eq!(grump::conformance::check_memory(store).await, []);
/// # }
/// ```
#[must_use = "the store passed only if this is empty"]
pub async fn check_memory(store: impl MemoryStore + 'static) -> Vec<Failure> {
    let store: Arc<dyn MemoryStore> = Arc::new(store);
    failures([
        ("recall", recalls(&store).await),
        ("own id", keeps_a_given_id(&store).await),
        ("scopes", keeps_scopes_apart(&store).await),
        ("forget", forgets(&store).await),
        ("plain text", takes_queries_as_text(&store).await),
        ("agent", serves_an_agent(&store).await),
    ])
}

/// Checks that an empty `store` keeps [tenants](Scope::for_tenant) apart. Run it beside [`check_memory`] if you have any.
#[must_use = "the store passed only if this is empty"]
pub async fn check_tenants(store: impl MemoryStore + 'static) -> Vec<Failure> {
    let user = Scope::project("shop").for_user("1");
    let scopes = [
        user.clone().for_tenant("a"),
        user.clone().for_tenant("b"),
        user,
        Scope::global().for_tenant("a"),
        Scope::global().for_tenant("b"),
    ];
    failures([("tenants", keeps_apart(&store, &scopes).await)])
}

const FACT: &str = "The harbour ferry leaves at seven.";

async fn keep(store: &impl MemoryStore, scope: &Scope, text: &str) -> Result<String, MemoryError> {
    store.remember(NewMemory::new(text).scope(scope.clone())).await
}

async fn ids_for(store: &impl MemoryStore, scope: &Scope, text: &str) -> Result<Vec<String>, MemoryError> {
    let found = store.recall(&RecallQuery::new(text).scope(scope.clone())).await?;
    Ok(found.into_iter().map(|memory| memory.id).collect())
}

async fn recalls(store: &impl MemoryStore) -> Checked {
    let scope = Scope::project("recall");
    same("what an empty store recalls", ids_for(store, &scope, FACT).await?, Vec::new())?;
    let other = keep(store, &scope, "Tickets for the ferry are sold in the station.").await?;
    let id = keep(store, &scope, FACT).await?;
    same("whether two memories share an id", id == other, false)?;
    let found = store.recall(&RecallQuery::new(FACT).scope(scope)).await?;
    same("the best result", found.first().map(|best| (&best.id, best.text.as_str())), Some((&id, FACT)))?;
    same("whether the scores descend", found.is_sorted_by(|a, b| a.score >= b.score), true)
}

async fn keeps_a_given_id(store: &impl MemoryStore) -> Checked {
    let scopes = [Scope::project("own id a"), Scope::project("own id b")];
    for scope in &scopes {
        let id = store.remember(NewMemory::new(FACT).scope(scope.clone()).id("ferry")).await?;
        same("the id of a memory that brought its own", id.as_str(), "ferry")?;
    }
    for scope in &scopes {
        same(
            "what a project recalls when another uses its id",
            ids_for(store, scope, FACT).await?,
            vec!["ferry".into()],
        )?;
    }
    Ok(())
}

async fn keeps_scopes_apart(store: &impl MemoryStore) -> Checked {
    let project = |name: &str| Scope::project(name).for_user("1");
    let scopes = [
        Scope::global().for_user("1"),
        project("shop"),
        project("Shop"),
        project("shop").in_session("a"),
        project("shop").in_session("b"),
        project("shop").for_user("2"),
        Scope::project("shop"),
    ];
    keeps_apart(store, &scopes).await
}

async fn keeps_apart(store: &impl MemoryStore, scopes: &[Scope]) -> Checked {
    let places = ["Oslo", "Bergen", "Lisbon", "Naples", "Dover", "Calais", "Piraeus"];
    let texts = places.map(|place| format!("A harbour ferry sails from {place}."));
    for (scope, text) in scopes.iter().zip(&texts) {
        keep(store, scope, text).await?;
    }
    for asker in scopes {
        for (owner, text) in scopes.iter().zip(&texts) {
            let found = store.recall(&RecallQuery::new(text).scope(asker.clone())).await?;
            let is_found = found.iter().any(|memory| memory.text == *text);
            same(&format!("whether {asker:?} recalls from {owner:?}"), is_found, asker.sees(owner))?;
        }
    }
    Ok(())
}

async fn forgets(store: &impl MemoryStore) -> Checked {
    let scope = Scope::project("forget");
    let id = keep(store, &scope, FACT).await?;
    for stranger in [Scope::project("forget not"), scope.clone().for_user("3")] {
        same(&format!("whether {stranger:?} can forget another's memory"), store.forget(&stranger, &id).await?, false)?;
    }
    same("forgetting a memory", store.forget(&scope, &id).await?, true)?;
    same("what is recalled after forgetting", ids_for(store, &scope, FACT).await?, Vec::new())?;
    same("forgetting it again", store.forget(&scope, &id).await?, false)
}

async fn takes_queries_as_text(store: &impl MemoryStore) -> Checked {
    let scope = Scope::project("plain text");
    let id = keep(store, &scope, FACT).await?;
    for syntax in ["\"", "'; --", "(", "*", "%_\\", "NOT AND OR", "a:* & !", "\0", "🍵"] {
        ids_for(store, &scope, syntax).await.map_err(|error| format!("the query {syntax:?} failed: {error}"))?;
        let found = ids_for(store, &scope, &format!("{FACT} {syntax}")).await?;
        same(&format!("what a query that ends in {syntax:?} recalls"), found, vec![id.clone()])?;
    }
    Ok(())
}

async fn serves_an_agent(store: &Arc<dyn MemoryStore>) -> Checked {
    let model = ScriptedProvider::new().text(FACT).text("At seven.");
    let agent = Agent::builder(model).memory(store.clone()).scope(Scope::project("agent")).build()?;
    agent.run("When does the harbour ferry leave?").await?;
    agent.run("When does the harbour ferry leave?").await?;
    let is_shown = agent.provider().requests().last().is_some_and(|request| request.system_text().contains(FACT));
    same("whether a second session is shown the first one's answer", is_shown, true)
}
