"""Makes models with random weights, and compares what model.ts wrote for them with transformers and PEFT.

Usage: reference.py make FOLDER SHAPES_AS_JSON, or reference.py compare FOLDER. Each model has a folder in FOLDER, which
already holds a tokenizer.
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch
from peft import PeftModel
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, Qwen2Config

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def make(folder: Path, shape: dict[str, int]) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    vocabulary = tokenizer["model"]["vocab"]
    config = Qwen2Config(**shape, bos_token_id=None, eos_token_id=vocabulary["<end>"], max_position_embeddings=32768)
    vocabulary.update({f"w{token}": token for token in range(len(vocabulary), config.vocab_size)})
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    torch.manual_seed(1)
    with torch.device(DEVICE):
        model = AutoModelForCausalLM.from_config(config).to(torch.bfloat16)
    # Biases start as zeros and norms as ones, which would hide a mistake in either.
    for parameter in model.parameters():
        if parameter.dim() == 1:
            parameter.data += 0.1 * torch.randn_like(parameter)
    model.save_pretrained(folder)


def relative_error(actual: torch.Tensor, expected: torch.Tensor) -> float:
    return float((actual.to(expected.device) - expected).norm() / expected.norm())


def compare(folder: Path) -> None:
    """The reference is in float32. Every result in the folder is for the same adapter and tokens."""
    results = sorted(folder.glob("result-*"))
    case = json.loads((results[0] / "tokens.json").read_text())
    base = AutoModelForCausalLM.from_pretrained(folder, attn_implementation="eager").to(DEVICE).float()
    model = PeftModel.from_pretrained(base, results[0] / "adapter", is_trainable=True)
    tokens = torch.tensor(case["tokens"], device=DEVICE)
    logits = model(tokens[None]).logits[0]
    torch.nn.functional.cross_entropy(logits[case["prompt"] - 1 : -1], tokens[case["prompt"] :]).backward()
    gradients = {name.replace(".default", ""): p.grad for name, p in model.named_parameters() if p.requires_grad}
    for result in results:
        rows = torch.from_numpy(np.fromfile(result / "logits.bin", np.float32)).reshape(-1, logits.shape[1])
        ours = load_file(result / "gradient" / "adapter_model.safetensors")
        errors = {
            "logits": relative_error(rows, logits.detach()[-len(rows) :]),
            "gradient": relative_error(
                torch.cat([ours[name].flatten() for name in gradients]),
                torch.cat([gradient.flatten() for gradient in gradients.values()]),
            ),
        }
        print(json.dumps({"model": folder.name, "mode": result.name.removeprefix("result-"), **errors}))


if __name__ == "__main__":
    root = Path(sys.argv[2])
    if sys.argv[1] == "make":
        for model_name, model_shape in json.loads(sys.argv[3]).items():
            make(root / model_name, model_shape)
    else:
        for model_folder in sorted(root.iterdir()):
            compare(model_folder)
