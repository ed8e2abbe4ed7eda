# yaml-language-server: $schema=./schema.json
# PPO learns Connect Four from games among its members and past elites. Then try: finch play runs/self-play
algorithm:
  name: PPO
environment:
  name: ConnectFour-v0
  num_envs: 64
training:
  pop_size: 4
  total_steps: 20_000_000
