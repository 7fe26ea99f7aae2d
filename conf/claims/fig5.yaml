imitates_inside:
  kind: statement
  finding: limited_domain
  hindsight: true
  source: Section 5, Fig. 5
  statement: Inside its domain the ridgelet prior varies about as the GP does
  select: {model: ridgelet, setting: inside}
  versus: {model: rbf}
  ratio: true
  at_least: 0.5
  at_most: 2
flat_outside:
  kind: statement
  finding: limited_domain
  hindsight: true
  source: Section 5, Fig. 5
  statement: Outside its domain it does not
  select: {model: ridgelet, setting: outside}
  versus: {model: rbf}
  ratio: true
  below: 0.5
