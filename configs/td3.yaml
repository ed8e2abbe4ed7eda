# yaml-language-server: $schema=./schema.json
# TD3 swings up a pendulum.
algorithm:
  name: TD3
environment:
  name: Pendulum-v1
  num_envs: 8
training:
  pop_size: 4
  total_steps: 100_000
  target_score: -170
