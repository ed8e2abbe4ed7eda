"""TRL's trainers, and generation by Transformers, each with a PEFT adapter."""

import tempfile
import time
from typing import Any

import torch
from datasets import Dataset
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, AutoTokenizer, TrainerCallback
from trl import DPOConfig, DPOTrainer, GRPOConfig, GRPOTrainer

# TRL's defaults suit a GPU: bfloat16 and recomputed activations both slow a CPU down.
FASTEST = {
    "bf16": False,
    "activation_checkpointing": False,
    "optim": "adamw_torch_fused",
    "dataloader_pin_memory": False,
    "logging_strategy": "no",
    "save_strategy": "no",
    "report_to": "none",
    "disable_tqdm": True,
}


def model_args(settings: dict[str, Any]) -> dict[str, Any]:
    """A trainer's model, tokenizer and adapter. Given a model already adapted, TRL would run a second adapter too."""
    torch.manual_seed(settings["seed"])
    name, lora = settings["model"], settings["lora"]
    return {
        "model": AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32, attn_implementation="sdpa"),
        "processing_class": AutoTokenizer.from_pretrained(name, padding_side="left"),
        "peft_config": LoraConfig(
            r=lora["rank"], lora_alpha=lora["alpha"], target_modules=lora["targetModules"], task_type="CAUSAL_LM"
        ),
    }


def chat(role: str, content: str) -> list[dict[str, str]]:
    return [{"role": role, "content": content}]


def schedule(settings: dict[str, Any], rows: int, rows_per_pass: int) -> dict[str, Any]:
    """Each update sums small passes. On a CPU they beat one large pass, whose buffers are mapped afresh each time."""
    on_cpu = settings.get("device", "cpu") == "cpu"
    rows_per_pass = rows_per_pass if on_cpu else rows
    return {
        "use_cpu": on_cpu,
        "per_device_train_batch_size": min(rows, rows_per_pass),
        "gradient_accumulation_steps": max(1, rows // rows_per_pass),
        "max_steps": settings["steps"],
        "seed": settings["seed"],
    }


def seconds_per_step(trainer: GRPOTrainer | DPOTrainer) -> float:
    """Trains, and times the steps without the set-up around them."""
    times: list[float] = []
    clock: Any = TrainerCallback()
    clock.on_step_begin = clock.on_step_end = lambda *_, **__: times.append(time.perf_counter())
    trainer.add_callback(clock)
    trainer.train()
    return (times[-1] - times[0]) / (len(times) // 2)


def time_grpo(settings: dict[str, Any]) -> float:
    hp = settings["hp"]
    rows = settings["batchSize"] * hp["groupSize"]

    def reward(completions: list[Any], completion_ids: list[list[int]], **_: object) -> list[float]:
        if [len(ids) for ids in completion_ids] != [hp["maxNewTokens"]] * rows:
            raise RuntimeError("The completions are not of the stated number and length.")
        return [len(messages[0]["content"]) / 100 for messages in completions]

    prompts = Dataset.from_list([{"prompt": chat("user", question)} for question in settings["questions"]])
    with tempfile.TemporaryDirectory() as folder:
        config = GRPOConfig(
            output_dir=folder,
            num_generations=hp["groupSize"],
            max_completion_length=hp["maxNewTokens"],
            generation_kwargs={"min_new_tokens": hp["minNewTokens"]},
            temperature=hp["temperature"],
            beta=hp["beta"],
            **schedule(settings, rows, rows_per_pass=4),
            **FASTEST,
        )
        trainer = GRPOTrainer(args=config, train_dataset=prompts, reward_funcs=reward, **model_args(settings))
        return seconds_per_step(trainer)


def grpo(settings: dict[str, Any]) -> float:
    """Seconds for one iteration: generation, rewards, the reference pass and one update."""
    small = settings["hp"] | {"groupSize": 4, "maxNewTokens": 2, "minNewTokens": 2}
    time_grpo(settings | {"steps": 1, "batchSize": 1, "hp": small})
    return time_grpo(settings)


def time_dpo(settings: dict[str, Any]) -> float:
    roles = {"prompt": "user", "chosen": "assistant", "rejected": "assistant"}
    pairs = Dataset.from_list([{key: chat(roles[key], pair[key]) for key in roles} for pair in settings["pairs"]])
    with tempfile.TemporaryDirectory() as folder:
        passes = schedule(settings, settings["batchSize"], rows_per_pass=1)
        config = DPOConfig(output_dir=folder, beta=settings["hp"]["beta"], **passes, **FASTEST)
        return seconds_per_step(DPOTrainer(args=config, train_dataset=pairs, **model_args(settings)))


def dpo(settings: dict[str, Any]) -> float:
    """Seconds for one step: the reference pass and one update. Tokenising is done before."""
    time_dpo(settings | {"steps": 1, "batchSize": 1})
    return time_dpo(settings)


def decode(settings: dict[str, Any]) -> float:
    """New tokens per second, from text to text. The adapter is not merged."""
    base, tokenizer, adapter = model_args(settings).values()
    model: Any = get_peft_model(base, adapter).eval().to(settings.get("device", "cpu"))
    size, new_tokens, steps = settings["batchSize"], settings["newTokens"], settings["steps"]

    @torch.inference_mode()
    def generate(batch: int, length: int) -> None:
        chats = [chat("user", question) for question in settings["questions"][batch * size : (batch + 1) * size]]
        inputs = tokenizer.apply_chat_template(chats, add_generation_prompt=True, padding=True, return_tensors="pt")
        inputs = inputs.to(model.device)
        output = model.generate(**inputs, do_sample=False, min_new_tokens=length, max_new_tokens=length)
        completions = output[:, inputs["input_ids"].shape[1] :]
        if completions.shape != (size, length):
            raise RuntimeError("The completions are not of the stated number and length.")
        tokenizer.batch_decode(completions)

    generate(0, 4)
    start = time.perf_counter()
    for batch in range(1, 1 + steps):
        generate(batch, new_tokens)
    return float(steps * size * new_tokens / (time.perf_counter() - start))
