# yaml-language-server: $schema=./schema.json
# DDPG swings up a pendulum.
algorithm:
  name: DDPG
  ou_noise: true
environment:
  name: Pendulum-v1
  num_envs: 8
training:
  pop_size: 4
  total_steps: 100_000
  target_score: -170
