cosine_in_rings:
  kind: statement
  source: Fig. 8b
  statement: With the released energy, the cosine kernel's samples fall in the rings
  select: {model: cosine, setting: released, metric: share_inside}
  at_least: 0.75
relu_not_in_rings:
  kind: statement
  source: Fig. 8a
  statement: With the released energy, most of the ReLU kernel's samples miss the rings
  select: {model: relu, setting: released, metric: share_inside}
  below: 0.5
cosine_in_rings_as_written:
  kind: statement
  source: Fig. 8b
  statement: With the text's energy σ at T = 1, the cosine kernel's samples fall in the rings
  select: {model: cosine, setting: text, metric: share_inside}
  at_least: 0.75
  note: At that temperature the samples are nearly uniform. The released code has σ² at T = 0.01.
discrepancy_tells_them_apart:
  kind: statement
  source: Section 8
  statement: MMD finds the cosine kernel's samples closer to the data than the ReLU kernel's
  select: {model: cosine, setting: released, metric: mmd}
  versus: {model: relu}
  below: 0
