replay_recovers:
  kind: statement
  source: Fig. S9
  statement: With the released energy, the GP's replay removes nine tenths of the error on the first task
  select: {inference: exact, setting: "replay, released", metric: first_task_mse}
  versus: {setting: no replay}
  ratio: true
  at_most: 0.1
replay_recovers_from_weights:
  kind: statement
  source: Footnote 8
  statement: So does a finite network that keeps only its weight draws
  select: {inference: hmc, setting: "replay, released", metric: first_task_mse}
  versus: {setting: no replay}
  ratio: true
  at_most: 0.1
replay_as_written:
  kind: statement
  source: Fig. S9
  statement: With the text's energy σ at T = 1, replay is like joint training, with at most thrice its error
  select: {inference: exact, setting: "replay, text", metric: test_mse}
  versus: {setting: joint}
  ratio: true
  at_most: 3
replay_like_joint:
  kind: statement
  source: Fig. S9
  statement: With the released energy, replay is like joint training, with at most thrice its error
  select: {inference: exact, setting: "replay, released", metric: test_mse}
  versus: {setting: joint}
  ratio: true
  at_most: 3
