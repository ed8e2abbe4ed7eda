"""Trains a small tokenizer with the steps of each SentencePiece-style family, and answers with what it makes of texts.

Usage: sentencepiece_reference.py FOLDER, with a list of texts on standard input.
"""

import json
import sys
from pathlib import Path
from typing import Any

from tokenizers import AddedToken, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

SPACE = "▁"
BYTES = [f"<0x{byte:02X}>" for byte in range(256)]


def trained_model(texts: list[str]) -> Any:  # noqa: ANN401
    """BPE over the ASCII texts alone, so that other characters fall back to bytes."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.normalizer = normalizers.Replace(" ", SPACE)
    trainer = trainers.BpeTrainer(vocab_size=500, special_tokens=["<unk>", "<s>", "</s>", *BYTES], show_progress=False)
    tokenizer.train_from_iterator([text for text in texts if text.isascii() and "<" not in text], trainer)
    learned = json.loads(tokenizer.to_str())["model"]
    merges = [tuple(pair) for pair in learned["merges"]]
    return models.BPE(learned["vocab"], merges, unk_token="<unk>", fuse_unk=True, byte_fallback=True)


def tokenizer_of(family: str, texts: list[str]) -> Any:  # noqa: ANN401
    tokenizer = Tokenizer(trained_model(texts))
    steps = [decoders.Replace(SPACE, " "), decoders.ByteFallback(), decoders.Fuse()]
    if family == "gemma3":
        tokenizer.normalizer = normalizers.Replace(" ", SPACE)
        tokenizer.pre_tokenizer = pre_tokenizers.Split(" ", "merged_with_previous")
        tokenizer.add_tokens([AddedToken(text, normalized=False) for text in ("\n", "\n\n", SPACE * 2)])
    elif family == "mistral":
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(SPACE, "first", split=False)
    else:
        tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend(SPACE), normalizers.Replace(" ", SPACE)])
    tokenizer.decoder = decoders.Sequence(steps if family == "gemma3" else [*steps, decoders.Strip(" ", 1, 0)])
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
    turn_end = AddedToken("<|end|>", normalized=False, rstrip=family == "phi3")
    tokenizer.add_special_tokens(["<unk>", "<s>", "</s>", turn_end])
    return tokenizer


def main() -> None:
    texts = json.load(sys.stdin.buffer)
    answers = {}
    for family in ("gemma3", "mistral", "phi3"):
        tokenizer = tokenizer_of(family, texts)
        folder = Path(sys.argv[1], family)
        folder.mkdir()
        tokenizer.save(str(folder / "tokenizer.json"))
        encoded = [tokenizer.encode(text).ids for text in texts]
        answers[family] = [{"ids": ids, "text": tokenizer.decode(ids)} for ids in encoded]
    json.dump(answers, sys.stdout)


if __name__ == "__main__":
    main()
