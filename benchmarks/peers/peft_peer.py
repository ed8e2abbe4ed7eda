"""GRPO, DPO and decoding as plain loops over transformers and PEFT, in bfloat16, with the settings of ../card.ts."""

import time
from collections.abc import Callable
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, PreTrainedTokenizerFast

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
CLIP = 0.2
DPO_BETA = 0.1


class Learner:
    """A model with an adapter on every projection. A benchmark's texts have equal lengths, so nothing is padded."""

    def __init__(self, settings: dict[str, Any]) -> None:
        torch.manual_seed(settings["seed"])
        self.tokenizer = PreTrainedTokenizerFast.from_pretrained(settings["model"])
        base = AutoModelForCausalLM.from_pretrained(settings["model"], attn_implementation="sdpa")
        config = LoraConfig(r=settings["lora"]["rank"], target_modules="all-linear")
        self.model = get_peft_model(base.to(DEVICE, torch.bfloat16), config, autocast_adapter_dtype=False)
        self.parameters = [parameter for parameter in self.model.parameters() if parameter.requires_grad]
        self.optimizer = torch.optim.Adam(self.parameters, lr=1e-5, fused=True)

    def encode(self, texts: list[str]) -> torch.Tensor:
        return torch.tensor(self.tokenizer(texts, add_special_tokens=False)["input_ids"], device=DEVICE)

    def prompts(self, questions: list[str]) -> torch.Tensor:
        chats = [[{"role": "user", "content": question}] for question in questions]
        return self.encode(self.tokenizer.apply_chat_template(chats, add_generation_prompt=True, tokenize=False))

    def generate(self, prompts: torch.Tensor, new_tokens: int, **sampling: object) -> torch.Tensor:
        lengths = {"min_new_tokens": new_tokens, "max_new_tokens": new_tokens}
        mask = torch.ones_like(prompts)
        tokens: torch.Tensor = self.model.generate(input_ids=prompts, attention_mask=mask, **lengths, **sampling)
        return tokens

    def log_probs(self, tokens: torch.Tensor, last: int) -> torch.Tensor:
        logits = self.model(tokens[:, :-1], logits_to_keep=last, use_cache=False).logits
        return -torch.nn.functional.cross_entropy(
            logits.flatten(0, 1).float(), tokens[:, -last:].flatten(), reduction="none"
        ).view(len(tokens), last)

    def step(self, loss: torch.Tensor) -> None:
        self.optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.parameters, 1.0)
        self.optimizer.step()
        # Reading the loss waits for a GPU to finish.
        loss.item()


def _seconds_each(work: Callable[[int], object], warm_up: int, steps: int) -> float:
    for index in range(warm_up):
        work(index)
    start = time.perf_counter()
    for index in range(warm_up, warm_up + steps):
        work(index)
    return (time.perf_counter() - start) / steps


def _batch(rows: list[Any], index: int, size: int) -> list[Any]:
    return rows[index * size : (index + 1) * size]


def grpo(settings: dict[str, Any]) -> float:
    """Seconds for one iteration."""
    learner = Learner(settings)
    group, new_tokens = settings["hp"]["groupSize"], settings["hp"]["maxNewTokens"]

    def iterate(index: int) -> None:
        prompts = learner.prompts(_batch(settings["questions"], index, settings["batchSize"]))
        tokens = learner.generate(prompts.repeat_interleave(group, 0), new_tokens, do_sample=True, top_k=0)
        texts = learner.tokenizer.batch_decode(tokens[:, -new_tokens:])
        rewards = torch.tensor([len(text) / 100 for text in texts], device=DEVICE).view(-1, group)
        advantages = ((rewards - rewards.mean(1, keepdim=True)) / (rewards.std(1, keepdim=True) + 1e-4)).view(-1, 1)
        log_probs = learner.log_probs(tokens, new_tokens)
        ratio = (log_probs - log_probs.detach()).exp()
        learner.step(-torch.minimum(ratio * advantages, ratio.clamp(1 - CLIP, 1 + CLIP) * advantages).mean())

    return _seconds_each(iterate, 1, settings["steps"])


def dpo(settings: dict[str, Any]) -> float:
    """Seconds for one step, with the pass of the reference model."""
    learner = Learner(settings)

    def step(index: int) -> None:
        pairs = _batch(settings["pairs"], index, settings["batchSize"])
        answers = learner.encode([pair[side] + "<end>" for side in ("chosen", "rejected") for pair in pairs])
        tokens = torch.cat([learner.prompts([pair["prompt"] for pair in pairs]).repeat(2, 1), answers], 1)
        with torch.no_grad(), learner.model.disable_adapter():
            reference = learner.log_probs(tokens, answers.shape[1]).sum(1)
        chosen, rejected = (learner.log_probs(tokens, answers.shape[1]).sum(1) - reference).chunk(2)
        learner.step(-torch.nn.functional.logsigmoid(DPO_BETA * (chosen - rejected)).mean())

    return _seconds_each(step, settings["steps"], settings["steps"])


def decode(settings: dict[str, Any]) -> float:
    """New tokens per second, from text to text."""
    learner = Learner(settings)
    rows, new_tokens = int(settings["batchSize"]), int(settings["newTokens"])

    def generate(index: int) -> None:
        tokens = learner.generate(learner.prompts(_batch(settings["questions"], index, rows)), new_tokens)
        learner.tokenizer.batch_decode(tokens[:, -new_tokens:])

    return rows * new_tokens / _seconds_each(generate, 1, settings["steps"])
