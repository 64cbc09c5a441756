use std::collections::BTreeSet;
use std::process::Command;

use grump_core::Effect;
use grump_tools::mcp::McpError;
use serde_json::json;

use super::*;

#[path = "mcp_lifetime.rs"]
mod lifetime;
#[path = "mcp_offers.rs"]
mod offers;
#[path = "mcp_questions.rs"]
mod questions;

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/mcp_server.sh");
const PNG: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

struct StandIn(tempfile::TempDir);

impl StandIn {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// It has the one tool `t`, and runs this shell code for a call.
    fn server(&self, call: &str) -> McpServer {
        let server = McpServer::parse(&format!("sh '{SCRIPT}'")).unwrap().current_dir(self.0.path());
        server.env("CALL", call).env("LIST", format!("reply '{}'", page(&["t"], None))).timeout(Duration::from_secs(20))
    }

    fn listing(&self, page: &Value) -> McpServer {
        self.server(r#"say "$name""#).env("LIST", format!("reply '{page}'"))
    }

    async fn tool(&self, call: &str) -> Arc<dyn Tool> {
        self.server(call).connect().await.unwrap().remove(0)
    }

    fn read(&self, file: &str) -> String {
        std::fs::read_to_string(self.0.path().join(file)).unwrap_or_default()
    }

    fn count(&self, method: &str) -> usize {
        self.read("log").matches(&format!(r#""method":"{method}""#)).count()
    }

    /// A zombie is not running.
    fn running(&self) -> usize {
        let is_running = |pid: &&str| match std::fs::read_to_string(format!("/proc/{pid}/stat")) {
            Ok(stat) => !stat.contains(") Z"),
            Err(_) => Command::new("sh").args(["-c", "kill -0 $0", pid]).output().unwrap().status.success(),
        };
        self.read("pids").lines().filter(is_running).count()
    }
}

fn page(names: &[&str], next: Option<&str>) -> Value {
    let tool = |name| json!({"name": name, "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": true}});
    json!({"tools": names.iter().map(tool).collect::<Vec<_>>(), "nextCursor": next})
}

async fn result_of(result: Value) -> Result<ToolOutput, String> {
    let stand_in = StandIn::new();
    call(&stand_in.tool(&format!("reply '{result}'")).await, json!({})).await
}

#[tokio::test]
async fn names_are_legal_distinct_independent_of_order_and_map_back() {
    let (stand_in, long) = (StandIn::new(), "x".repeat(70));
    let (long_a, long_b) = (format!("{long}a"), format!("{long}b"));
    let alone = names(&stand_in.listing(&page(&["a.b"], None)).connect().await.unwrap()).remove(0);
    let lookalike = alone.strip_prefix("stand-in__").unwrap();
    let mut remote = vec!["a.b", "a_b", "a/b", "a b", "A_b", "", "読む", "書く", &long_a, &long_b, lookalike];
    let mut seen = Vec::new();
    for _ in 0..2 {
        let tools = stand_in.listing(&page(&remote, None)).connect().await.unwrap();
        let mut reached = Vec::new();
        for tool in &tools {
            reached.push(call(tool, json!({})).await.unwrap().text.replace("The tool returned nothing.", ""));
        }
        assert_eq!(reached.iter().map(String::as_str).collect::<BTreeSet<_>>(), remote.iter().copied().collect());
        assert!(names(&tools).is_sorted() && names(&tools).contains(&"stand-in__a_b".into()));
        seen.push((names(&tools), reached));
        remote.reverse();
    }
    assert_eq!(seen[0], seen[1]);
}

#[tokio::test]
async fn the_default_label_is_the_reported_name_shortened() {
    let stand_in = StandIn::new();
    let long = "n".repeat(99);
    for (reported, label) in [
        ("@acme/Notes-MCP-Server", "notes"),
        ("github/mcp", "github"),
        ("1password", "password"),
        ("検索", "mcp"),
        (&long, &long[..20]),
    ] {
        let tools = stand_in.server("").env("REPORTED", reported).connect().await.unwrap();
        assert_eq!(names(&tools), [format!("{label}__t")]);
    }
}

#[tokio::test]
async fn servers_that_report_one_name_are_told_apart_in_any_order() {
    let (first, second) = (StandIn::new(), StandIn::new());
    let (a, b) = (first.server("say a"), second.server("say b"));
    let mut seen = Vec::new();
    for servers in [[a.clone(), b.clone()], [b.clone(), a.clone()]] {
        let tools = McpServer::connect_all(servers).await.unwrap();
        seen.push((names(&tools), call(&tools[0], json!({})).await));
    }
    assert_eq!(seen[0], seen[1]);
    for servers in [[a.clone(), a.clone()], [a.name("x"), b.name("x")]] {
        assert!(matches!(McpServer::connect_all(servers).await, Err(McpError::DuplicateName(_))));
    }
    eventually("all end", || first.running() + second.running() == 0).await;
}

#[tokio::test]
async fn only_the_user_makes_a_tool_read_only() {
    let stand_in = StandIn::new();
    let server = stand_in.listing(&page(&["a.b", "c"], None));
    let tools = server.clone().read_only(["a.b"]).connect().await.unwrap();
    assert_eq!([0, 1].map(|index| tools[index].effect(&json!({}))), [Effect::ReadOnly, Effect::Mutating]);
    assert_has(&refusal(server.read_only(["d"])).await, r#"no tool "d""#);
}

#[tokio::test]
async fn odd_definitions_cost_no_tool() {
    let schemas = [
        json!(null),
        json!(true),
        json!({}),
        json!({"type": "string"}),
        json!({"type": ["object", "null"]}),
        json!({"$ref": "#"}),
        json!({"properties": [], "required": true}),
    ];
    let mut listed: Vec<_> = schemas
        .iter()
        .enumerate()
        .map(|(index, schema)| json!({"name": format!("t{index}"), "inputSchema": schema}))
        .collect();
    listed.extend([json!({"name": "bare", "description": 5}), json!({"name": "bare"}), json!({}), json!(3)]);
    let stand_in = StandIn::new();
    let tools = stand_in.listing(&json!({"tools": listed, "_meta": {}})).connect().await.unwrap();
    assert_eq!(names(&tools).len(), schemas.len() + 1);
    assert!(stand_in.listing(&page(&[], None)).connect().await.unwrap().is_empty());
}

#[tokio::test]
async fn every_page_is_read_and_cursors_come_to_an_end() {
    let stand_in = StandIn::new();
    for last_cursor in [None, Some("two"), Some("three")] {
        let pages = [page(&["c"], Some("two")), page(&[], Some("three")), page(&["a", "b"], last_cursor)];
        let [one, two, three] = &pages;
        let list = format!("case $line in *two*) reply '{two}';; *three*) reply '{three}';; *) reply '{one}';; esac");
        let tools = stand_in.server("").name("s").env("LIST", list).connect().await.unwrap();
        assert_eq!(names(&tools), ["s__a", "s__b", "s__c"]);
    }
    let endless = r#"reply "{\"tools\":[],\"nextCursor\":\"$id\"}""#;
    assert_has(&refusal(stand_in.server("").env("LIST", endless)).await, "1000 pages");
}

#[tokio::test]
async fn the_last_page_counts_towards_the_size_of_a_list() {
    let list = r#"case $line in *two*) next=null;; *) next='"two"';; esac
        printf '{"jsonrpc":"2.0","id":%s,"result":{"tools":[{"name":"t","description":"%09000000d"}],"nextCursor":%s}}\n' $id 0 $next"#;
    let stand_in = StandIn::new();
    assert_has(&refusal(stand_in.server("").env("LIST", list)).await, "1000 pages or 16 MiB");
}

#[tokio::test]
async fn every_kind_of_result_reaches_the_model() {
    let text = |text: &str| json!({"type": "text", "text": text});
    for (result, expected) in [
        (json!({"structuredContent": {"a": 1}}), r#"{"a":1}"#),
        (json!({"content": null, "structuredContent": {"a": 1}}), r#"{"a":1}"#),
        (json!({"content": [text("{ \"a\": 1 }")], "structuredContent": {"a": 1}}), r#"{ "a": 1 }"#),
        (json!({"content": [text("Found.")], "structuredContent": {"a": 1}}), "Found.\n{\"a\":1}"),
        (json!({"content": []}), "The tool returned nothing."),
        (json!({"content": [text("a"), {"type": "new"}], "_meta": {}}), "a\n{\"type\":\"new\"}"),
        (json!({"content": [{"type": "resource", "resource": {"uri": "x:a", "text": "b"}}]}), "[Resource x:a]\nb"),
        (json!({"content": [{"type": "resource_link", "uri": "x:a", "name": "b"}]}), "[Link to b: x:a]"),
        (json!({"content": [{"type": "audio", "data": "", "mimeType": "audio/wav"}]}), "[Audio left out: audio/wav]"),
    ] {
        assert_eq!(result_of(result).await.unwrap().text, expected);
    }
    assert_eq!(result_of(json!({"content": [text("No row.")], "isError": true})).await.unwrap_err(), "No row.");
    assert_eq!(result_of(json!({"structuredContent": {"a": 1}, "isError": true})).await.unwrap_err(), r#"{"a":1}"#);
    assert_has(&result_of(json!({"isError": true})).await.unwrap_err(), "no reason");
    let long = result_of(json!({"content": [text(&format!("<{}>", "é".repeat(40_000)))]})).await.unwrap().text;
    assert!(long.len() < 50_100 && long.starts_with('<') && long.ends_with('>'));
}

#[tokio::test]
async fn pictures_are_checked_and_counted() {
    let data = ["?", &PNG[..60]].into_iter().chain([PNG; 9]);
    let blocks: Vec<_> = data.map(|data| json!({"type": "image", "data": data, "mimeType": "image/jpeg"})).collect();
    let output = result_of(json!({"content": blocks})).await.unwrap();
    assert_eq!(output.images.iter().map(|image| image.media_type()).collect::<Vec<_>>(), ["image/png"; 8]);
    for note in ["not Base64", "cut short", "at most 8"] {
        assert_has(&output.text, note);
    }
}

#[tokio::test]
async fn audio_and_pdfs_are_attached_only_when_asked_for() {
    let pdf = json!({"uri": "file:///a.pdf", "mimeType": "application/pdf", "blob": "JVBERi0xLjQKJSVFT0Y="});
    let audio = json!({"type": "audio", "mimeType": "audio/mpeg", "data": "SUQzBAAAAAAA"});
    let result = json!({"content": [{"type": "resource", "resource": pdf}, audio, {"type": "audio", "data": "?"}]});
    assert!(result_of(result.clone()).await.unwrap().attachments.is_empty());

    let stand_in = StandIn::new();
    let tools = stand_in.server(&format!("reply '{result}'")).attach_files().connect().await.unwrap();
    let output = call(&tools[0], json!({})).await.unwrap();
    assert_eq!(output.text, "[File a.pdf]\n[File audio]\n[File left out: it is not Base64]");
    let kinds = output.attachments.iter().map(|file| file.media_type());
    assert_eq!(Vec::from_iter(kinds), ["application/pdf", "audio/mpeg"]);
}

#[tokio::test]
async fn noise_on_either_pipe_is_passed_over() {
    let noise = r#"printf 'Ready\r\n\n{"level":30}\n[1]\n{"cut\n\377\n'; printf '%01000000d' 0 >&2"#;
    let stand_in = StandIn::new();
    let tools = stand_in.server(&format!("{noise}; say ok")).env("START", noise).connect().await.unwrap();
    assert_eq!(call(&tools[0], json!({})).await.unwrap().text, "ok");
}

#[tokio::test]
async fn a_refused_or_oversized_call_fails_alone() {
    let stand_in = StandIn::new();
    let script = r#"case $line in
        *huge*) printf '{"jsonrpc":"2.0","id":%s,"result":{"a":"%017000000d"}}\n' $id 0;;
        *wrong*) printf '{"jsonrpc":"2.0","id":%s,"error":{"code":-32602,"message":"Bad city"}}\n' $id;;
        *) say ok;; esac"#;
    let tool = stand_in.tool(script).await;
    assert_has(&call(&tool, json!({"huge": 1})).await.unwrap_err(), "over 16 MiB");
    assert_has(&call(&tool, json!({"wrong": 1})).await.unwrap_err(), "Bad city");
    assert_eq!(call(&tool, json!({})).await.unwrap().text, "ok");
    assert_eq!(stand_in.count("initialize"), 1);
}

#[tokio::test]
async fn a_death_fails_the_call_and_only_the_next_call_restarts_the_server() {
    for (death, status) in [
        ("exit 3", "exit status: 3"),
        ("printf '{\"jsonrpc'; kill -9 $$", "SIGKILL"),
        ("sleep 60 & echo $! >>pids; exit 3", "exit status: 3"),
        ("exec sleep 60 >&-", "was stopped"),
    ] {
        let stand_in = StandIn::new();
        let last_words = r"printf '%0100000d\nout of \033luck\n' 0 >&2";
        let tool = stand_in.tool(&format!("case $line in *die*) {last_words}; {death};; *) say ok;; esac")).await;
        let error = call(&tool, json!({"die": 1})).await.unwrap_err();
        assert_has(&error, status);
        assert!(error.ends_with("out of luck") && error.len() < 4000, "{error}");
        eventually("all end", || stand_in.running() == 0).await;
        let (first, second) = tokio::join!(call(&tool, json!({})), call(&tool, json!({})));
        assert_eq!([first.unwrap().text, second.unwrap().text], ["ok", "ok"]);
        assert_eq!((stand_in.count("initialize"), stand_in.count("tools/call")), (2, 3));
    }
}

#[tokio::test]
async fn an_answer_just_before_the_exit_counts() {
    let stand_in = StandIn::new();
    assert_eq!(call(&stand_in.tool("say bye; exit").await, json!({})).await.unwrap().text, "bye");
}

#[tokio::test]
async fn a_server_that_does_not_get_ready_is_explained_and_ended() {
    let stand_in = StandIn::new();
    let server = stand_in.server("").env("MY_KEY", "hush-hush");
    let error = refusal(server.clone().env("START", "echo bad key $MY_KEY >&2; exit 2")).await;
    assert_has(&error, "exit status: 2");
    assert_has(&error, "bad key [hidden]");
    let silent = server.env("START", "sleep 60").timeout(Duration::from_millis(100));
    assert_has(&refusal(silent).await, "no answer within 100ms");
    eventually("all end", || stand_in.running() == 0).await;
}

#[tokio::test]
async fn a_dropped_or_overdue_call_is_cancelled() {
    let stand_in = StandIn::new();
    let tool = stand_in.server(":").timeout(Duration::from_millis(1500)).connect().await.unwrap().remove(0);
    tokio::select! {
        result = call(&tool, json!({})) => panic!("{result:?}"),
        () = eventually("a call", || stand_in.count("tools/call") == 1) => {}
    }
    eventually("a cancellation", || stand_in.count("notifications/cancelled") == 1).await;
    assert_has(&call(&tool, json!({})).await.unwrap_err(), "no answer within");
    eventually("another", || stand_in.count("notifications/cancelled") == 2).await;
    assert_eq!((stand_in.count("initialize"), stand_in.count("tools/call")), (1, 2));
}

#[tokio::test]
async fn a_calls_own_progress_becomes_events() {
    let report = r#"{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":%s,"progress":1,"total":2,"message":"half"}}\n"#;
    let stand_in = StandIn::new();
    let tool = stand_in.tool(&format!("printf '{report}' 999 $token; say ok")).await;
    assert_eq!(progress_of(&tool, json!({})).await, ["1/2 half"]);
}

#[test]
fn the_whole_group_ends_with_the_last_tool_or_the_runtime() {
    for drops_runtime in [false, true] {
        let (stand_in, runtime) = (StandIn::new(), tokio::runtime::Runtime::new().unwrap());
        let stubborn = "trap '' TERM; sleep 60 & echo $! >>pids";
        let server = stand_in.server("").env("START", stubborn).env("END", "echo tidy >end; wait");
        let tools = runtime.block_on(server.connect()).unwrap();
        assert_eq!(stand_in.running(), 2);
        if drops_runtime {
            drop(runtime);
        } else {
            drop(tools);
        }
        crate::support::RUNTIME.block_on(eventually("all end", || stand_in.running() == 0));
        assert!(drops_runtime || stand_in.read("end") == "tidy\n");
    }
}

#[tokio::test]
async fn a_server_gets_only_the_keys_that_it_is_given() {
    if std::env::var("OPENAI_API_KEY").as_deref() != Ok("inherited") {
        let mut again = Command::new(std::env::current_exe().unwrap());
        again
            .arg("only_the_keys_that_it_is_given")
            .env("OPENAI_API_KEY", "inherited")
            .env("GEMINI_API_KEY", "inherited");
        return assert_has(&String::from_utf8_lossy(&again.output().unwrap().stdout), "ok. 1 passed");
    }
    let stand_in = StandIn::new();
    let server = stand_in.server(r#"say "[$OPENAI_API_KEY][$GEMINI_API_KEY]""#).env("GEMINI_API_KEY", "given");
    assert_eq!(call(&server.connect().await.unwrap()[0], json!({})).await.unwrap().text, "[][given]");
}
