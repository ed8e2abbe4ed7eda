# yaml-language-server: $schema=./schema.json
# DPO teaches a small model to prefer right sums to wrong ones.
# For your own rows of prompt, chosen and rejected, add environment.dataset=FILE.
algorithm:
  name: DPO
environment:
  name: arithmetic
  batch_size: 8
network:
  model: HuggingFaceTB/SmolLM2-135M-Instruct
training:
  pop_size: 2
  iterations: 20
  evo_steps: 10
