imitates_inside:
  kind: statement
  source: Fig. 5
  statement: Inside its domain the ridgelet prior varies about as the GP does
  select: {model: ridgelet, setting: inside}
  versus: {model: rbf}
  ratio: true
  at_least: 0.5
  at_most: 2
flat_outside:
  kind: statement
  source: Fig. 5
  statement: Outside it does not
  select: {model: ridgelet, setting: outside}
  versus: {model: rbf}
  ratio: true
  at_most: 0.1
