# yaml-language-server: $schema=./schema.json
# SFT teaches a small model to answer a sum with just the number.
# For your own rows of prompt and response, add environment.dataset=FILE.
algorithm:
  name: SFT
environment:
  name: arithmetic
  batch_size: 8
network:
  model: HuggingFaceTB/SmolLM2-135M-Instruct
training:
  pop_size: 2
  iterations: 20
  evo_steps: 10
