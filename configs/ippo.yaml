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
  max_steps: 450_000
  evo_steps: 75_000
  eval_loop: 8
