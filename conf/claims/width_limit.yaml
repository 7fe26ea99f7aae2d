relu_approaches:
  kind: question
  hindsight: true
  source: Our question on Section 4
  statement: From width 5 to 500, the ReLU network's distance from its limit at least halves
  select: {model: relu, metric: distance, setting: width 500}
  versus: {setting: width 5}
  ratio: true
  at_most: 0.5
cosine_approaches:
  kind: question
  hindsight: true
  source: Our question on Section 4
  statement: From width 5 to 500, the cosine network's distance from its limit at least halves
  select: {model: cosine, metric: distance, setting: width 500}
  versus: {setting: width 5}
  ratio: true
  at_most: 0.5
