cosine_in_rings:
  kind: statement
  finding: sampling
  hindsight: true
  source: Section 8, Fig. 8b
  statement: Most of the cosine kernel's samples fall in the rings
  select: {model: cosine, metric: share_inside}
  cases: {"the released energy": {setting: released}, "the text's energy": {setting: text}}
  above: 0.5
  note: The text has σ at T = 1, which gives nearly uniform samples. The released code has σ² at T = 0.01.
relu_not_in_rings:
  kind: statement
  finding: sampling
  hindsight: true
  source: Section 8, Fig. 8a
  statement: Most of the ReLU kernel's samples miss the rings
  select: {model: relu, metric: share_inside}
  cases: {"the released energy": {setting: released}, "the text's energy": {setting: text}}
  below: 0.5
# Section 8 proposes such a measure, and reports none.
discrepancy_tells_them_apart:
  kind: question
  source: Our question on Section 8
  statement: MMD finds the cosine kernel's samples closer to the data than the ReLU kernel's
  select: {model: cosine, setting: released, metric: mmd}
  versus: {model: relu}
  below: 0
