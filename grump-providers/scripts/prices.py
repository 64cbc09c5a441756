#!/usr/bin/env python3
"""Rewrite `src/prices.tsv` from the price list that LiteLLM's package ships.

Usage: prices.py [VERSION]

It downloads the wheel with pip, by default the newest, and runs none of its code.
"""

import datetime
import json
import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

Fields = dict[str, Any]

TARGET = Path(__file__).resolve().parent.parent / "src" / "prices.tsv"
SOURCE = "litellm/model_prices_and_context_window_backup.json"

# LiteLLM's name for a provider: grump's name, and the prefix of LiteLLM's keys.
PROVIDERS = {
    "anthropic": ("anthropic", "anthropic/"),
    "azure": ("azure", "azure/"),
    "bedrock": ("bedrock", "bedrock/"),
    "bedrock_converse": ("bedrock", "bedrock/"),
    "cerebras": ("cerebras", "cerebras/"),
    "deepseek": ("deepseek", "deepseek/"),
    "fireworks_ai": ("fireworks", "fireworks_ai/"),
    "gemini": ("google", "gemini/"),
    "groq": ("groq", "groq/"),
    "mistral": ("mistral", "mistral/"),
    "moonshot": ("moonshot", "moonshot/"),
    "openai": ("openai", "openai/"),
    "openrouter": ("openrouter", "openrouter/"),
    "perplexity": ("perplexity", "perplexity/"),
    "together_ai": ("together", "together_ai/"),
    "vertex_ai-anthropic_models": ("vertex", "vertex_ai/"),
    "vertex_ai-language-models": ("vertex", "vertex_ai/"),
    "xai": ("xai", "xai/"),
}
# For these, a further slash in a key marks a region, a tier or another API, and is no part of an id.
IDS_WITHOUT_SLASHES = {"azure", "bedrock", "google", "openai", "perplexity", "vertex"}
PRICES = {
    "input": "input_cost_per_token",
    "output": "output_cost_per_token",
    "cache_read": "cache_read_input_token_cost",
    "cache_write": "cache_creation_input_token_cost",
}
# No agent fits a smaller window, and the list gives 4,096 to models whose own it does not know.
SMALLEST_WINDOW = 8000


def download(version: str | None) -> tuple[str, Fields, str]:
    """The package's version, its list and its licence."""
    with tempfile.TemporaryDirectory() as folder:
        wanted = f"litellm=={version}" if version else "litellm"
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:"]
        subprocess.run([*pip, "--disable-pip-version-check", "--dest", folder, wanted], check=True)
        [wheel] = Path(folder).glob("*.whl")
        with zipfile.ZipFile(wheel) as files:
            [licence] = (name for name in files.namelist() if name.endswith(".dist-info/licenses/LICENSE"))
            return wheel.name.split("-")[1], json.loads(files.read(SOURCE)), files.read(licence).decode()


def pricing(model: Fields, suffix: str = "") -> Fields:
    """Dollars for a million tokens. A price of zero is one that is not known."""
    found = {ours: model.get(theirs + suffix) for ours, theirs in PRICES.items()}
    return {name: round(price * 1e6, 6) for name, price in found.items() if price}


def is_whole(prices: Fields) -> bool:
    return "input" in prices and "output" in prices


def facts(model: Fields) -> Fields | None:
    window, prices = model.get("max_input_tokens") or 0, pricing(model)
    if window < SMALLEST_WINDOW or not is_whole(prices):
        return None
    for field in sorted(model):
        if long := re.fullmatch(r"input_cost_per_token(_above_(\d+)k_tokens)", field):
            if is_whole(long_prices := pricing(model, long[1])):
                prices["long_prompt"] = {"above": int(long[2]) * 1000, "pricing": long_prices}
    row: Fields = {"context_window": int(window), "pricing": prices}
    # Where the list does not know the output limit, it repeats the window.
    if 0 < (model.get("max_output_tokens") or 0) < window:
        row["max_output"] = int(model["max_output_tokens"])
    return row


def rows(models: Fields, today: str) -> dict[str, Fields]:
    found: dict[str, Fields] = {}
    for key, model in sorted(models.items()):
        group = model.get("litellm_provider", "")
        # Vertex's other makers have ids such as meta/llama.
        is_partner = group.startswith("vertex_ai-") and group not in PROVIDERS and key.endswith("-maas")
        provider, prefix = ("vertex", "vertex_ai/") if is_partner else PROVIDERS.get(group, ("", ""))
        model_id = key.removeprefix(prefix)
        is_served = model.get("mode") in ("chat", "responses") and (model.get("deprecation_date") or today) >= today
        has_stray_slash = "/" in model_id and provider in IDS_WITHOUT_SLASHES and not is_partner
        is_id = re.fullmatch(r"[!-~]+", model_id) and not has_stray_slash
        if provider and is_served and is_id and (row := facts(model)):
            found[f"{provider}/{model_id}"] = row
    return found


def main() -> None:
    today = datetime.date.today().isoformat()
    version, models, licence = download(sys.argv[1] if len(sys.argv) > 1 else None)
    found = rows(models, today)
    credit = f"Written by scripts/prices.py on {today}, from the price list of LiteLLM {version}.\n"
    credit += "https://github.com/BerriAI/litellm\n\n" + licence[licence.index("MIT License") :]
    lines = [f"# {line}".rstrip() for line in credit.splitlines()]
    lines += [f"{name}\t{json.dumps(row, separators=(',', ':'))}" for name, row in sorted(found.items())]
    TARGET.write_text("\n".join(lines) + "\n", encoding="utf-8", newline="\n")
    print(f"{len(found)} models from LiteLLM {version}")


if __name__ == "__main__":
    main()
