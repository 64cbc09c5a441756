use grump_core::{ModelInfo, Provider, Request, ScriptedProvider};
use grump_providers::{Catalog, DEFAULT_MODEL, Fallback, Router, SetupError, TaskKind};
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

const PROVIDERS: [&str; 5] = ["anthropic", "openai", "google", "openrouter", "ollama"];
const TASKS: [TaskKind; 6] =
    [TaskKind::Code, TaskKind::Plan, TaskKind::Review, TaskKind::Chat, TaskKind::Summarize, TaskKind::Extract];

fn router(providers: &[&str]) -> Router {
    providers.iter().fold(Router::new(), |router, provider| router.api_key(provider, "key").unwrap())
}

#[test]
fn the_task_picks_the_tier_and_the_keys_pick_the_providers() {
    let ids = |providers, task| router(providers).models(task).into_iter().map(|model| model.id).collect::<Vec<_>>();
    assert_eq!(ids(&["anthropic", "openai"], TaskKind::Code), [DEFAULT_MODEL, "gpt-6.2-sol"]);
    assert_eq!(ids(&["google", "anthropic"], TaskKind::Summarize), ["gemini-3.5-flash-lite", "claude-haiku-5-5"]);
    assert_eq!(router(&[]).provider(TaskKind::Chat).unwrap_err(), SetupError::NoRoute);
}

#[test]
fn a_retired_model_is_passed_over() {
    let file =
        json!({"models": [{"provider": "anthropic", "id": "old", "tier": "heavy", "retires": "2020-01-01T00:00:00Z"}]});
    let catalog = Catalog::default().extend_from_json(&file.to_string()).unwrap();
    assert_eq!(router(&["anthropic"]).catalog(catalog).provider(TaskKind::Code).unwrap().info().id, DEFAULT_MODEL);
}

fn model_id() -> impl Strategy<Value = String> {
    prop_oneof![
        "(anthropic/|us\\.)?[cC]laude-(fable|Fable|FABLE)-[5-9](-[0-9])?",
        "model-[a-e]",
        Just(DEFAULT_MODEL.to_owned())
    ]
}

fn is_fable(id: &str) -> bool {
    ["fable", "Fable", "FABLE"].iter().any(|name| id.contains(name))
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_router_never_picks_a_fable_model(
        keyed in subsequence(PROVIDERS.to_vec(), 0..=5).prop_shuffle(),
        added in prop::collection::vec((select(&PROVIDERS[..]), model_id(), select(&["light", "heavy"][..]), any::<bool>()), 0..12),
        task in select(&TASKS[..]),
    ) {
        let catalog = added.iter().fold(Catalog::default(), |catalog, (provider, id, tier, retired)| {
            let model = json!({"provider": provider, "id": id, "tier": tier, "retired": retired});
            catalog.extend_from_json(&json!({"models": [model]}).to_string()).unwrap()
        });
        let router = router(&keyed).catalog(catalog);
        let picked = router.models(task);
        prop_assert!(picked.iter().all(|model| !is_fable(&model.id) && keyed.contains(&model.provider.as_str())));
        prop_assert_eq!(router.provider(task).ok().map(|provider| provider.info().clone()), picked.first().cloned());
    }

    #[test]
    fn fallback_asks_every_model_in_turn_but_never_moves_to_a_fable_one(ids in prop::collection::vec(model_id(), 1..6)) {
        let failing: Vec<_> = ids.iter().map(|id| ScriptedProvider::new().with_info(ModelInfo::new("any", id))).collect();
        let chain = failing[1..].iter().cloned().fold(Fallback::new(failing[0].clone()), Fallback::or);
        prop_assert!(futures::executor::block_on(chain.complete(&Request::new("hi"))).is_err());
        for (position, (id, provider)) in ids.iter().zip(&failing).enumerate() {
            prop_assert_eq!(provider.requests().len(), usize::from(position == 0 || !is_fable(id)));
        }
    }
}
