# yaml-language-server: $schema=./schema.json
# CQN learns to balance a pole from a record of random play.
# For your own data, add environment.dataset=FILE.
algorithm:
  name: CQN
environment:
  name: CartPole-v1
  num_envs: 8
  random_steps: 50_000
mutation:
  rl_hp_selection:
    lr: { min: 0.0003, max: 0.003 }
    cql_alpha: { min: 0.01, max: 1 }
training:
  pop_size: 4
  max_steps: 20_000
  evo_steps: 2_500
  target_score: 475
