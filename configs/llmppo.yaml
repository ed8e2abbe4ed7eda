# yaml-language-server: $schema=./schema.json
# LLMPPO teaches a small model to add and subtract.
# For your own questions and answers, add environment.dataset=FILE environment.reward=exact.
algorithm:
  name: LLMPPO
  group_size: 8
  max_new_tokens: 16
environment:
  name: arithmetic
  batch_size: 4
  max_reward: 1
network:
  model: HuggingFaceTB/SmolLM2-135M-Instruct
training:
  pop_size: 4
  iterations: 40
  evo_steps: 10
