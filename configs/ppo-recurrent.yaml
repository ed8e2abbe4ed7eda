# yaml-language-server: $schema=./schema.json
# PPO with an LSTM remembers a cue.
algorithm:
  name: PPO
  recurrent: true
environment:
  name: Recall-v0
  num_envs: 8
training:
  pop_size: 4
  total_steps: 200_000
  target_score: 1
