# yaml-language-server: $schema=./schema.json
# TD3BC learns to swing up a pendulum from a record of random play, which is little worth imitating: hence the large alpha.
# For your own data, add environment.dataset=FILE, and lower that.
algorithm:
  name: TD3BC
environment:
  name: Pendulum-v1
  num_envs: 8
  random_steps: 50_000
mutation:
  rl_hp_selection:
    lr: { min: 0.0003, max: 0.003 }
    alpha: { min: 100, max: 1000 }
training:
  pop_size: 4
  max_steps: 20_000
  evo_steps: 2_500
  target_score: -170
