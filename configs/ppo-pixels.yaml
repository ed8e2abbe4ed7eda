# yaml-language-server: $schema=./schema.json
# PPO catches a ball, from pixels.
algorithm:
  name: PPO
environment:
  name: PixelCatch-v0
  num_envs: 8
training:
  pop_size: 4
  total_steps: 400_000
  target_score: 1
