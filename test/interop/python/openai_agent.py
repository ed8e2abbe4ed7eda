"""An agent of two turns. Only the variables OPENAI_BASE_URL and OPENAI_API_KEY tell it where its model is."""

import sys

from openai import OpenAI

client = OpenAI()
messages = [{"role": "user", "content": sys.argv[1]}]
for _ in range(2):
    message = client.chat.completions.create(model="gpt-4o", messages=messages).choices[0].message
    messages += [message, {"role": "user", "content": "again"}]
print(ord((message.content or " ")[0]))
