//! `grump models`.

use anyhow::Result;
use grump::providers::{CatalogEntry, Endpoint, Vendor};
use grump::{CancelToken, ModelInfo, Timestamp};
use serde_json::json;

use crate::flags::extras::HeaderFlags;
use crate::home;
use crate::interrupt::unless_cancelled;
use crate::status::{Status, UsageError};
use crate::terminal::output;

#[derive(clap::Args)]
pub struct Models {
    /// Try the keys that are set, without calling a model
    #[arg(long, conflicts_with = "remote")]
    check: bool,
    /// List what the servers offer, not the catalog
    #[arg(long)]
    remote: bool,
    /// Also list the models of the public price list, as --provider does
    #[arg(long, conflicts_with_all = ["check", "remote"])]
    all: bool,
    /// Only this provider
    #[arg(long, value_name = "NAME")]
    provider: Option<String>,
    /// The server to ask instead of the provider's own
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    #[command(flatten)]
    headers: HeaderFlags,
    /// Print a JSON object a line
    #[arg(long)]
    json: bool,
}

impl Models {
    pub async fn execute(self, cancel: &CancelToken) -> Result<Status> {
        match (self.check, self.remote) {
            (true, _) => unless_cancelled(cancel, self.check_keys()).await?,
            (_, true) => unless_cancelled(cancel, self.list_remote()).await?,
            _ => self.list_catalog(),
        }
    }

    fn list_catalog(&self) -> Result<Status> {
        if self.base_url.is_some() {
            return Err(UsageError("--base-url needs --check or --remote".into()).into());
        }
        if !self.headers.is_empty() {
            return Err(UsageError("--header needs --check or --remote".into()).into());
        }
        let only = self.provider.as_deref().map(Vendor::named).transpose()?;
        let now = Timestamp::now();
        let catalog = home::catalog()?;
        let has_price_list = self.all || only.is_some();
        let mut entries = if has_price_list { catalog.all().cloned().collect() } else { catalog.entries().to_vec() };
        entries.retain(|entry| {
            only.is_none_or(|vendor| {
                [vendor.name(), vendor.name().trim_end_matches("-chat")].contains(&&*entry.info.provider)
            })
        });
        for entry in &mut entries {
            entry.info = entry.info_at(now);
        }
        if self.json {
            for entry in &entries {
                output::json(&json!(entry))?;
            }
        } else {
            print_table(entries.iter().map(|entry| (&entry.info, remark(entry, now))))?;
        }
        Ok(Status::Completed)
    }

    async fn list_remote(&self) -> Result<Status> {
        let mut models = Vec::new();
        for vendor in self.vendors()? {
            models.extend(vendor.list_models(self.endpoint()?).await?);
        }
        if self.json {
            for model in &models {
                output::json(&json!(model))?;
            }
        } else {
            print_table(models.iter().map(|model| (model, String::new())))?;
        }
        Ok(Status::Completed)
    }

    async fn check_keys(&self) -> Result<Status> {
        let vendors = self.vendors()?;
        let endpoint = self.endpoint()?;
        let results = futures::future::join_all(vendors.iter().map(|vendor| vendor.check_key(endpoint.clone()))).await;
        for (vendor, result) in vendors.iter().zip(&results) {
            let problem = result.as_ref().err().map(ToString::to_string);
            if self.json {
                output::json(&json!({"provider": vendor.name(), "ok": problem.is_none(), "error": problem}))?;
            } else {
                output::row(format_args!("{:<11} {}", vendor.name(), problem.as_deref().unwrap_or("ok")))?;
            }
        }
        Ok(if results.iter().all(Result::is_ok) { Status::Completed } else { Status::Failed })
    }

    /// The provider that was named, or else one for each key that is set.
    fn vendors(&self) -> Result<Vec<&'static Vendor>> {
        if let Some(name) = &self.provider {
            return Ok(vec![Vendor::named(name)?]);
        }
        let mut variables = std::collections::BTreeSet::new();
        let listing = Vendor::all().filter(|vendor| vendor.lists_models());
        let vendors = listing.filter(|vendor| variables.insert(vendor.key_variable()) && vendor.has_key());
        let mut vendors: Vec<_> = vendors.collect();
        // A script that checks these must not fail for a key that is there for some other program.
        if vendors.iter().any(|vendor| vendor.comes_first()) {
            vendors.retain(|vendor| vendor.comes_first());
        }
        match (vendors.len(), &self.base_url) {
            (2.., None) if !self.headers.is_empty() => {
                Err(UsageError("say whose server --header is for, with --provider".into()).into())
            }
            (1, _) | (2.., None) => Ok(vendors),
            (_, Some(_)) => Err(UsageError("say whose server --base-url is, with --provider".into()).into()),
            _ => anyhow::bail!(
                "no key is set; set one of {}",
                Vec::from_iter(variables.into_iter().flatten()).join(", ")
            ),
        }
    }

    fn endpoint(&self) -> Result<Endpoint> {
        let endpoint = self.headers.parse()?.apply(Endpoint::new());
        Ok(match &self.base_url {
            Some(url) => endpoint.base_url(url),
            None => endpoint,
        })
    }
}

fn remark(entry: &CatalogEntry, now: Timestamp) -> String {
    let successor = entry.replacement.as_ref().map(|id| format!("; use {id}")).unwrap_or_default();
    match (entry.retires, entry.info.dimensions, entry.tier) {
        _ if entry.is_retired(now) => format!("retired{successor}"),
        (Some(at), ..) => format!("retires {}{successor}", at.date()),
        (_, Some(dimensions), _) => format!("embeds in {dimensions} dimensions"),
        (.., Some(tier)) => format!("the router's {} model", format!("{tier:?}").to_lowercase()),
        _ => String::new(),
    }
}

fn print_table<'a>(models: impl Iterator<Item = (&'a ModelInfo, String)>) -> Result<()> {
    let number = |value: Option<f64>| value.map_or("-".to_owned(), |value| value.to_string());
    let rows = models.map(|(model, remark)| {
        let [window, output] = [model.context_window, model.max_output].map(|limit| number(limit.map(f64::from)));
        let pricing = model.pricing.as_ref();
        [
            model.name(),
            window,
            output,
            number(pricing.map(|pricing| pricing.input)),
            number(pricing.map(|pricing| pricing.output)),
            remark,
        ]
    });
    let heading = ["MODEL", "WINDOW", "OUTPUT", "$/M IN", "$/M OUT", ""].map(str::to_owned);
    let rows: Vec<_> = [heading].into_iter().chain(rows).collect();
    let width = rows.iter().map(|row| row[0].len()).max().unwrap_or(0).min(80);
    for [name, window, most, input, reply, remark] in rows {
        output::row(format!("{name:<width$} {window:>8} {most:>8} {input:>7} {reply:>8}  {remark}").trim_end())?;
    }
    Ok(())
}
