# yaml-language-server: $schema=./schema.json
# DQN balances a pole, with three-step returns.
algorithm:
  name: DQN
  n_step: 3
environment:
  name: CartPole-v1
  num_envs: 8
training:
  pop_size: 4
  max_steps: 200_000
  evo_steps: 10_000
  target_score: 475
