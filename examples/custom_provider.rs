//! A provider of your own, for llama.cpp's native `/completion`. Give it the server's address as an argument.
#![allow(clippy::print_stdout)]

use grump::providers::http::{Decoder, Endpoint, Service, Sink, Transport, parse};
use grump::providers::{ProviderBuilder, Vendor};
use grump::{Agent, ModelInfo, Provider, ProviderError, Request, Response, ResponseStream, StopReason, Usage};
use serde_json::{Value, json};

struct Llama(ModelInfo, Transport);

#[grump::async_trait]
impl Provider for Llama {
    fn info(&self) -> &ModelInfo {
        &self.0
    }

    async fn stream(&self, request: &Request) -> Result<ResponseStream, ProviderError> {
        let Self(model, transport) = self;
        // `messages_for` fits the history to this model, whichever models wrote it.
        let mut messages = vec![json!({"role": "system", "content": request.system_text()})];
        messages.extend(request.messages_for(model).iter().map(|it| json!({"role": it.role, "content": it.text()})));
        let filled: Value = transport.post(&["apply-template"], &json!({"messages": messages})).await?;

        let settings = json!({"stream": transport.is_streaming(), "n_predict": request.max_output_tokens});
        let body = transport.body(settings, "prompt", &filled["prompt"])?;
        transport.reply(&["completion"], &[], body, Reply::default(), request).await
    }
}

#[derive(Default)]
struct Reply {
    text: String,
    /// The event that ends the stream.
    last: Option<Value>,
}

impl Decoder for Reply {
    fn event(&mut self, data: &str, sink: &mut Sink) -> Result<(), ProviderError> {
        let event: Value = parse(data)?;
        sink.text(&mut self.text, event["content"].as_str().unwrap_or_default());
        if event["stop"] == true {
            self.last = Some(event);
            sink.end();
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<Response, ProviderError> {
        let last = self.last.take().ok_or_else(ProviderError::unfinished)?;
        let stop = if last["stop_type"] == "limit" { StopReason::Length } else { StopReason::End };
        let count = |field: &str| last[field].as_u64().unwrap_or(0);
        let usage = Usage::new(count("tokens_evaluated"), count("tokens_predicted"));
        Ok(Response::new([std::mem::take(&mut self.text)], stop).with_usage(usage))
    }

    fn whole(&mut self, body: &str) -> Result<Response, ProviderError> {
        self.event(body, &mut Sink::default())?;
        self.finish()
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    Vendor::register("native", None, |model, endpoint: Endpoint| {
        Ok(Llama(model, Transport::new(endpoint, &Service::new("http://localhost:8080", ""))?))
    })?;
    let Some(url) = std::env::args().nth(1) else {
        println!("Start llama-server, and give its address, such as http://localhost:8080.");
        return Ok(());
    };
    let agent =
        Agent::builder(ProviderBuilder::new("native/any").base_url(url).build()?).system("Be brief.").build()?;
    let report = agent.run("What is the capital of Norway?").await?;
    println!("{} ({} tokens)", report.text, report.usage.output);
    Ok(())
}
