# yaml-language-server: $schema=./schema.json
# With MADDPG, a speaker learns to tell a listener which landmark to go to.
algorithm:
  name: MADDPG
environment:
  name: simple_speaker_listener
  num_envs: 8
training:
  pop_size: 4
  total_steps: 120_000
