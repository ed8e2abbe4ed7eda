# yaml-language-server: $schema=./schema.json
# PPO balances a pole.
algorithm:
  name: PPO
environment:
  name: CartPole-v1
  num_envs: 8
training:
  pop_size: 4
  total_steps: 400_000
  target_score: 475
