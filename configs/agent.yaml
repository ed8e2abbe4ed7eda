# yaml-language-server: $schema=./schema.json
# AgentTrainer teaches a small model to find one of three numbers in two guesses, by using the hint after the first.
agent_trainer:
  env_class: GuessNumberEnv
  train_dataset:
    - { low: 1, high: 3 }
    - { low: 4, high: 6 }
    - { low: 8, high: 10 }
    - { low: 13, high: 15 }
    - { low: 21, high: 23 }
    - { low: 26, high: 28 }
    - { low: 34, high: 36 }
    - { low: 42, high: 44 }
    - { low: 55, high: 57 }
    - { low: 63, high: 65 }
    - { low: 77, high: 79 }
    - { low: 86, high: 88 }
  val_dataset:
    - { low: 17, high: 19, secret: 17 }
    - { low: 17, high: 19, secret: 18 }
    - { low: 17, high: 19, secret: 19 }
    - { low: 49, high: 51, secret: 49 }
    - { low: 49, high: 51, secret: 50 }
    - { low: 49, high: 51, secret: 51 }
    - { low: 71, high: 73, secret: 71 }
    - { low: 71, high: 73, secret: 72 }
    - { low: 71, high: 73, secret: 73 }
env_args:
  guesses: 2
agent_args:
  system_prompt: Play the game.
  prefill: "My guess:"
model:
  name: HuggingFaceTB/SmolLM2-135M-Instruct
algorithm:
  name: GRPO
  lr: 5e-4
  max_new_tokens: 4
data:
  train_batch_size: 6
training:
  max_steps: 150
  target: 1
