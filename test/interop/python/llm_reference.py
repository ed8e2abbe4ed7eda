"""Answers requests with transformers and PEFT, one line of JSON each, so that they are imported only once.

A request is [function, arguments]. Tensors come back as {"float32": base64}.
"""

import base64
import json
import sys
import traceback
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, cast

import torch
from llm_losses import OBJECTIVES, Json, Policy
from peft import LoraConfig, PeftModel, get_peft_model
from torch import Tensor
from transformers import AutoConfig, AutoModelForCausalLM, TokenizersBackend, TrainingArguments
from transformers.optimization import get_scheduler
from transformers.utils import logging


def load(source: str, adapter: str | None = None) -> Any:  # noqa: ANN401
    loaded: Any = AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32, output_loading_info=True)
    model, report = loaded
    assert not any(report.values()), report
    return (PeftModel.from_pretrained(model, adapter, is_trainable=True) if adapter else model).eval()


def make_model(folder: str, tokenizer: str, config: Json, dtype: str, shard: str = "1GB") -> None:
    torch.manual_seed(0)
    words = TokenizersBackend.from_pretrained(tokenizer)
    tokens = {"vocab_size": len(words), "bos_token_id": None, "eos_token_id": words.eos_token_id}
    tokens["pad_token_id"] = None
    settings = config | ({"text_config": config["text_config"] | tokens} if "text_config" in config else tokens)
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(**settings))  # type: ignore[no-untyped-call]
    # As made, biases are 0, norms are 1 and attention is nearly uniform, all of which would hide mistakes.
    for parameter in model.parameters():
        parameter.data += 0.15 * torch.randn_like(parameter)
    if config["model_type"].startswith("gemma3"):
        # Gemma's scaled and tied embeddings would make it repeat its last token, unless half of the signs are flipped.
        model.get_decoder().norm.weight.data[::2] -= 2
    model.to(getattr(torch, dtype)).save_pretrained(folder, max_shard_size=shard)
    words.save_pretrained(folder)


def make_adapter(source: str, folder: str, config: Json, ids: list[int]) -> Tensor:
    """Returns the logits with the new adapter."""
    torch.manual_seed(0)
    model = get_peft_model(load(source), LoraConfig(task_type="CAUSAL_LM", **config)).eval()
    for name, parameter in model.named_parameters():
        if "lora_B" in name:
            parameter.data.normal_(std=0.02)
    model.save_pretrained(folder)
    return logits_of(model, ids)


def logits_of(model: torch.nn.Module, ids: list[int]) -> Tensor:
    with torch.no_grad():
        result: Tensor = model(input_ids=torch.tensor([ids])).logits
    return result


def logits(source: str, ids: list[int], adapter: str | None = None) -> Tensor:
    return logits_of(load(source, adapter), ids)


def is_rounded(source: str, rounded: str) -> bool:
    """Whether the second folder holds the weights of the first, as PyTorch rounds them to bfloat16."""
    exact, stored = (AutoModelForCausalLM.from_pretrained(folder).state_dict() for folder in (source, rounded))
    return all(tensor.dtype == torch.bfloat16 and tensor.equal(exact[key].bfloat16()) for key, tensor in stored.items())


def generate(source: str, prompts: list[str], length: int) -> Json:
    """Greedy texts, and the log-probability of each of their tokens."""
    tokenizer = TokenizersBackend.from_pretrained(source, padding_side="left")
    model = load(source)
    tokenizer.pad_token_id = model.config.get_text_config().eos_token_id
    if tokenizer.chat_template:
        chats = [[{"role": "user", "content": prompt}] for prompt in prompts]
        prompts = list(map(str, tokenizer.apply_chat_template(chats, add_generation_prompt=True, tokenize=False)))
    inputs = tokenizer(prompts, padding=True, return_tensors="pt")
    settings = {"max_new_tokens": length, "do_sample": False, "pad_token_id": tokenizer.pad_token_id}
    output = model.generate(**inputs, **settings, return_dict_in_generate=True, output_logits=True)
    return {
        "texts": tokenizer.batch_decode(output.sequences[:, -len(output.logits) :], skip_special_tokens=True),
        "logProbs": list(torch.stack(output.logits, 1).log_softmax(2).amax(2)),
    }


def scheduler_of(optimizer: torch.optim.Optimizer, hp: Json) -> torch.optim.lr_scheduler.LRScheduler:
    arguments = SimpleNamespace(warmup_steps=hp["warmupSteps"])
    warmup = TrainingArguments.get_warmup_steps(cast(TrainingArguments, arguments), hp["decaySteps"])
    name, options = {"constant": "constant_with_warmup"}.get(hp["lrSchedulerType"], hp["lrSchedulerType"]), None
    if hp["minLrRatio"] and name == "cosine":
        name, options = "cosine_with_min_lr", {"min_lr_rate": hp["minLrRatio"]}
    elif hp["minLrRatio"]:
        name, options = "polynomial", {"lr_end": hp["minLrRatio"] * hp["lr"], "power": 1}
    scheduler: torch.optim.lr_scheduler.LRScheduler = get_scheduler(name, optimizer, warmup, hp["decaySteps"], options)
    return scheduler


def learning_rates(hp: Json) -> list[float]:
    """The learning rate of each iteration of a schedule."""
    optimizer = torch.optim.SGD([torch.nn.Parameter(torch.zeros(1))], lr=hp["lr"])
    scheduler = scheduler_of(optimizer, hp)
    rates = []
    for _ in range(hp["decaySteps"]):
        rates.append(optimizer.param_groups[0]["lr"])
        optimizer.step()
        scheduler.step()
    return rates


def learn(source: str, adapter: str, head: list[float], algorithm: str, hp: Json, batches: list[list[Json]]) -> Json:
    """Trains on each batch in turn. Returns the first gradient, each step's logged values, and the final state."""
    model = load(source, adapter)
    value_head = torch.nn.Linear(model.config.get_text_config().hidden_size, 1)
    parameters = {
        name.removeprefix("base_model.model.").removesuffix(".default.weight"): parameter
        for name, parameter in model.named_parameters()
        if parameter.requires_grad
    }
    if head:
        value_head.load_state_dict({"weight": torch.tensor([head[:-1]]), "bias": torch.tensor(head[-1:])})
        parameters |= dict(value_head.named_parameters("value"))
    start = {parameter: parameter.detach().clone() for parameter in parameters.values()}
    adam = torch.optim.AdamW(parameters.values(), lr=hp["lr"], eps=1e-8, weight_decay=hp["weightDecay"])
    schedule = scheduler_of(adam, hp)
    reference = load(source, adapter) if hp.get("referencePolicy") == "initial" else None

    def each(read: Callable[[Any], Tensor]) -> dict[str, Tensor]:
        # Finch holds the transposes.
        return {name: read(parameter).t().clone() for name, parameter in parameters.items()}

    gradient, steps = None, []
    for batch in batches:
        objective = OBJECTIVES[algorithm](Policy(model, value_head, hp.get("temperature", 1), reference), batch, hp)
        for _ in range(hp["updateEpochs"]):
            adam.zero_grad()
            metrics = objective()
            metrics["loss"].backward()
            gradient = gradient or each(lambda parameter: parameter.grad)
            metrics["gradNorm"] = torch.nn.utils.clip_grad_norm_(parameters.values(), hp["maxGradNorm"])
            adam.step()
            steps.append({name: value.item() for name, value in metrics.items()})
        schedule.step()
    return {
        "gradient": gradient,
        "steps": steps,
        "change": each(lambda parameter: parameter - start[parameter]),
        "m": each(lambda parameter: adam.state[parameter]["exp_avg"]),
        "v": each(lambda parameter: adam.state[parameter]["exp_avg_sq"]),
    }


def encode(tensor: Tensor) -> Json:
    return {"float32": base64.b64encode(tensor.detach().numpy().tobytes()).decode()}


def main() -> None:
    logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    # Other tests run beside this one, and PyTorch's threads spin while they wait for a busy core.
    torch.set_num_threads(1)
    answers, sys.stdout = sys.stdout, sys.stderr
    for line in sys.stdin.buffer:
        function, arguments = json.loads(line)
        try:
            answer = {"result": globals()[function](**arguments)}
        except Exception:
            answer = {"error": traceback.format_exc()}
        print(json.dumps(answer, default=encode), file=answers, flush=True)


if __name__ == "__main__":
    main()
