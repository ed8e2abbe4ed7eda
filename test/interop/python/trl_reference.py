"""Prints what TRL and `datasets` make of rows, templates and dataset folders. Its files go in the given folder."""

import json
import sys
from importlib.resources import files
from pathlib import Path
from typing import Any

import datasets
import pandas as pd  # type: ignore[import-untyped]
from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerBase
from trl import DPOConfig, DPOTrainer, SFTConfig, SFTTrainer

Json = dict[str, Any]

LLAMA_TOKENS = ["<|begin_of_text|>", "<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>"]


def prepare(case: Json, model: LlamaForCausalLM, tokenizer: PreTrainedTokenizerBase, folder: Path) -> list[Json]:
    """The ids and labels of one row: one sequence for SFT, and two for DPO."""
    rows = datasets.IterableDataset.from_generator(lambda: iter([case["row"]]))
    common: Json = {"output_dir": str(folder), "use_cpu": True, "bf16": False, "max_steps": 1, "max_length": None}
    given: Json = {"model": model, "processing_class": tokenizer, "train_dataset": rows}
    if "chosen" in case["row"]:
        pair = next(iter(DPOTrainer(args=DPOConfig(**common), ref_model=build_model(tokenizer), **given).train_dataset))
        prompt = pair["prompt_ids"]
        answers = [pair["chosen_ids"], pair["rejected_ids"]]
        return [{"ids": prompt + answer, "labels": [-100] * len(prompt) + answer} for answer in answers]
    config = SFTConfig(assistant_only_loss=case.get("assistantOnly", False), **common)
    row = next(iter(SFTTrainer(args=config, **given).train_dataset))
    # The loss never reads the first label, since nothing comes before it.
    return [{"ids": row["input_ids"], "labels": [-100, *row["labels"][1:]]}]


def build_model(tokenizer: PreTrainedTokenizerBase) -> LlamaForCausalLM:
    sizes: Json = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1}
    return LlamaForCausalLM(LlamaConfig(vocab_size=len(tokenizer), tie_word_embeddings=True, **sizes))


def tokenize(request: Json, folder: Path) -> Json:
    """Each template is put on one real tokenizer, with the special tokens that it writes."""
    results = {}
    for name, cases in request["templates"].items():
        tokenizer = AutoTokenizer.from_pretrained(request["tokenizer"])
        tokenizer.chat_template = (files("trl") / "chat_templates" / f"{name}.jinja").read_text(encoding="utf-8")
        if name.startswith("llama"):
            tokenizer.add_tokens(LLAMA_TOKENS, special_tokens=True)
            tokenizer.bos_token, tokenizer.eos_token = LLAMA_TOKENS[0], LLAMA_TOKENS[-1]
            tokenizer.add_bos_token = True
        model = build_model(tokenizer)
        model.save_pretrained(folder / name)
        tokenizer.save_pretrained(folder / name)
        results[name] = {key: prepare(case, model, tokenizer, folder / "out") for key, case in cases.items()}
    return results


def save(rows: list[Json], folder: Path) -> list[str]:
    """Saves rows in the ways that people do."""
    folder.mkdir()
    frame = pd.DataFrame(rows)
    frame.to_csv(folder / "pandas.csv", index=False)
    frame.to_parquet(folder / "pandas.parquet")
    frame.map(json.dumps).to_csv(folder / "json-cells.csv", index=False)
    for name, dataset in [
        ("structs", datasets.Dataset.from_parquet(str(folder / "pandas.parquet"), cache_dir=str(folder / "cache"))),
        ("list", datasets.Dataset.from_list(rows)),
    ]:
        dataset.to_parquet(folder / f"{name}.parquet")
        dataset.to_json(folder / f"{name}.jsonl")
        dataset.to_csv(folder / f"{name}.csv")
    return [str(path) for path in sorted(folder.glob("*.*"))]


def splits(layout: Json, folder: Path) -> Json:
    """The values of `n` in each split of a dataset's folder."""
    for name, text in layout["files"].items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    loaded = datasets.load_dataset(str(folder), layout.get("config"), cache_dir=f"{folder}-cache")
    return {split: list(rows["n"]) for split, rows in loaded.items()}


if __name__ == "__main__":
    out, asked = Path(sys.argv[1]), json.load(sys.stdin)
    datasets.disable_progress_bars()
    answer = {
        "tokens": tokenize(asked, out),
        "files": save(asked["rows"], out / "saved"),
        "splits": [splits(layout, out / f"layout{i}") for i, layout in enumerate(asked["layouts"])],
    }
    (out / "answer.json").write_text(json.dumps(answer), encoding="utf-8")
