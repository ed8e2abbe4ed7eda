# yaml-language-server: $schema=./schema.json
# Rainbow balances a pole. CartPole's discounted returns lie between 0 and 100, so its atoms do too.
algorithm:
  name: RainbowDQN
  v_min: 0
  v_max: 100
environment:
  name: CartPole-v1
  num_envs: 8
training:
  pop_size: 4
  total_steps: 400_000
  target_score: 475
