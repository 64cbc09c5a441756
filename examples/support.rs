//! A support backend for many shops. Customers chat at `/api/chat` or `/ag-ui`, and staff decide their refunds.
//!
//! `cargo run --example support --features web -- [MODEL]`. It trusts the headers that a login proxy in front would set.
#![allow(clippy::print_stdout)]

use axum::Json;
use axum::http::{HeaderMap, StatusCode, request::Parts};
use axum::routing::{delete, get};
use grump::memory::{Memory, SqliteSessions, erase_owner};
use grump::serve::{Caller, Web};
use grump::{Agent, ApprovalRequest, Decision, Scope, SessionError, Sessions, ToolContext};

/// Pays money back for an order, once a member of staff agrees.
#[grump::tool]
async fn refund(order: u32, #[schemars(range(min = 1, max = 50_000))] cents: u32, cx: ToolContext) -> String {
    println!("Paying {cents} for order {order} to {:?}", cx.scope().user);
    format!("{cents} cents were paid back.")
}

/// The shop, and who has logged in under `role`: `x-customer` or `x-staff`.
fn login(headers: &HeaderMap, role: &str) -> Result<(Scope, String), StatusCode> {
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok()).ok_or(StatusCode::UNAUTHORIZED);
    Ok((Scope::global().for_tenant(header("x-shop")?), header(role)?.to_owned()))
}

async fn customer(request: Parts) -> Result<Caller, StatusCode> {
    login(&request.headers, "x-customer").map(|(shop, name)| Caller::user(name).scope(shop))
}

fn status(error: SessionError) -> StatusCode {
    let is_conflict = matches!(error, SessionError::Busy(_) | SessionError::Invalid(_));
    if is_conflict { StatusCode::CONFLICT } else { StatusCode::INTERNAL_SERVER_ERROR }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let model = grump::provider(&std::env::args().nth(1).unwrap_or("claude-opus-4-8".into()))?;
    let (store, memory) = (SqliteSessions::open("support.db").await?, Memory::open("support-memory.db").await?);
    let agent = Agent::builder(model).system("You help a shop's customers.").tool(refund()).memory(memory.clone());
    let agent = agent.sessions(store.clone()).approver(Decision::Defer).keep_waiting_calls(true).build()?;
    let web = Web::builder(agent, customer).start()?;

    let (sessions, staff) = (Sessions::new(store.clone()), web.clone());
    let waiting = async move |headers: HeaderMap| {
        let (shop, _) = login(&headers, "x-staff")?;
        let requests = sessions.waiting().await.map_err(status)?.into_iter().flat_map(|session| session.pending);
        Ok::<_, StatusCode>(Json(Vec::from_iter(requests.filter(|request| shop.contains(&request.scope)))))
    };
    // The body is a request from that list, and "allow", {"deny": REASON} or {"edit": ARGUMENTS}.
    let decide = async move |headers: HeaderMap, Json((request, decision)): Json<(ApprovalRequest, Decision)>| {
        if !login(&headers, "x-staff")?.0.contains(&request.scope) {
            return Err(StatusCode::FORBIDDEN);
        }
        staff.decide(&request, decision).await.map_err(status)
    };
    let delete_my_data = async move |headers: HeaderMap| {
        let (shop, name) = login(&headers, "x-customer")?;
        erase_owner(&shop.for_user(name), &Sessions::new(store), &memory).await.map(drop).or(Err(StatusCode::CONFLICT))
    };

    let routes = web.router().route("/refunds", get(waiting).post(decide)).route("/me", delete(delete_my_data));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    println!("http://{}", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, routes).into_future());
    // A deploy sends SIGTERM, and must not cut a refund in two.
    #[cfg(unix)]
    tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())?.recv().await;
    #[cfg(not(unix))]
    tokio::signal::ctrl_c().await?;
    web.shutdown(std::time::Duration::from_secs(20)).await;
    Ok(())
}
