rbf_is_distance:
  kind: sanity
  source: Fig. S4
  statement: The RBF kernel falls with distance
  select: {model: rbf, metric: rank_correlation}
  at_most: -0.99
# The cosine kernel is the paper's own example of one that is tied to distance.
common_are_not:
  kind: statement
  finding: not_distance
  hindsight: true
  source: Section E, Fig. S4
  statement: A common architecture's kernel is less a falling function of distance than the cosine kernel is
  select: {model: [relu, relu_2, erf_2], metric: unexplained_within_class}
  each: model
  versus: {model: cosine}
  cases: {"Section F's data": {setting: ""}, "the released data": {setting: released data}}
  above: 0
related_to_rbf:
  kind: statement
  finding: designed_networks
  hindsight: true
  source: Section 4
  statement: The kernels of the cosine and RBF networks are related to the RBF kernel, as nearly functions of distance
  select: {model: [cosine, rbf_network], metric: unexplained_share}
  cases: {"Section F's data": {setting: ""}, "the released data": {setting: released data}}
  below: 0.1
