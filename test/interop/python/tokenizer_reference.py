"""Answers a request on standard input with what transformers makes of each text, list of ids and chat.

Usage: tokenizer_reference.py FOLDER...
"""

import json
import sys

from transformers import AutoTokenizer, TokenizersBackend


def main() -> None:
    request = json.load(sys.stdin.buffer)
    answers = []
    for folder in sys.argv[1:]:
        tokenizer = AutoTokenizer.from_pretrained(folder, model_max_length=10**6)
        # AutoTokenizer keeps the vocabulary of tokenizer.json, but may rebuild its other steps.
        stored = TokenizersBackend.from_pretrained(folder, model_max_length=10**6)
        encoded = [tokenizer.encode(text, add_special_tokens=False) for text in request["texts"]]
        sequences = encoded + request["sequences"]
        chats = request["chats"] if tokenizer.chat_template else []
        answers.append(
            {
                "encoded": encoded,
                "stored": [stored.encode(text, add_special_tokens=False) for text in request["texts"]],
                "wrapped": [tokenizer.encode(text) for text in request["texts"]],
                "decoded": [tokenizer.decode(ids, skip_special_tokens=True) for ids in sequences],
                "verbatim": [tokenizer.decode(ids) for ids in sequences],
                "prompts": [tokenizer.apply_chat_template(tokenize=False, **chat) for chat in chats],
                "endToken": tokenizer.eos_token_id,
            }
        )
    json.dump(answers, sys.stdout)


if __name__ == "__main__":
    main()
