# yaml-language-server: $schema=./schema.json
# With IPPO and one shared policy, three agents learn to cover three landmarks.
algorithm:
  name: IPPO
  share_parameters: true
environment:
  name: simple_spread
  num_envs: 8
training:
  pop_size: 4
  total_steps: 800_000
