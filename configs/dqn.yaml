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
  total_steps: 400_000
  target_score: 475
