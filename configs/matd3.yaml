# yaml-language-server: $schema=./schema.json
# With MATD3, a speaker learns to tell a listener which landmark to go to.
algorithm:
  name: MATD3
environment:
  name: simple_speaker_listener
  num_envs: 8
training:
  pop_size: 4
  total_steps: 120_000
