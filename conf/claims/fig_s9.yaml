replay_like_joint:
  kind: statement
  finding: replay
  source: Section E.3, Fig. S9
  statement: The posterior after replay is qualitatively like that of joint training, and not like one that forgets
  select: {inference: exact, metric: distance_from_joint}
  versus: {metric: distance_from_no_replay}
  cases: {"the released energy": {setting: "replay, released"}, "the text's energy": {setting: "replay, text"}}
  below: 0
beats_uniform_replay:
  kind: statement
  finding: replay
  source: Sections 8 and E.3
  statement: Replay from low uncertainty comes nearer to joint training than replay at uniform inputs does
  select: {inference: exact, metric: distance_from_joint}
  versus: {setting: "replay, uniform"}
  cases: {"the released energy": {setting: "replay, released"}, "the text's energy": {setting: "replay, text"}}
  below: 0
replay_recovers:
  kind: question
  hindsight: true
  source: Our question on Fig. S9
  statement: Replay removes nine tenths of the error on the first task
  select: {inference: [exact, hmc], setting: "replay, released", metric: first_task_mse}
  each: inference
  versus: {setting: no replay}
  ratio: true
  at_most: 0.1
replay_as_good_as_joint:
  kind: question
  hindsight: true
  source: Our question on Fig. S9
  statement: Replay has at most thrice the error of joint training
  select: {inference: exact, metric: test_mse}
  versus: {setting: joint}
  cases: {"the released energy": {setting: "replay, released"}, "the text's energy": {setting: "replay, text"}}
  ratio: true
  at_most: 3
