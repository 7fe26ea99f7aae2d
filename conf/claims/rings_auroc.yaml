ordering_between:
  kind: statement
  source: Section E, Fig. S5
  statement: Between the rings, the RBF kernel and the RBF network detect better than ReLU networks
  select: {model: [rbf, rbf_network], metric: auroc, ood_set: between}
  versus: {model: [relu, relu_2]}
  cases: {"Section F's data": {setting: ""}, "the released data": {setting: released data}}
  above: 0
ordering_centre:
  kind: statement
  source: Section E, Fig. S5
  statement: In the centre, the RBF kernel and the RBF network detect better than ReLU networks
  select: {model: [rbf, rbf_network], metric: auroc, ood_set: centre}
  versus: {model: [relu, relu_2]}
  cases: {"Section F's data": {setting: ""}, "the released data": {setting: released data}}
  above: 0
rbf_detects:
  kind: statement
  source: Section E, Fig. S5
  statement: The RBF kernel and the RBF network detect the centre and the gap
  select: {model: [rbf, rbf_network], metric: auroc, ood_set: [centre, between]}
  cases: {"Section F's data": {setting: ""}, "the released data": {setting: released data}}
  at_least: 0.8
relu_misses:
  kind: statement
  source: Section E, Fig. S5
  statement: ReLU networks do not detect the region
  select: {model: [relu, relu_2], metric: auroc, ood_set: [between, centre]}
  each: ood_set
  cases: {"Section F's data": {setting: ""}, "the released data": {setting: released data}}
  below: 0.8
  note: >-
    σ is low in the centre, as the paper's map shows: 0.20 under two layers, against 0.60 outside the rings. But it is
    lower still on the rings, 0.14, and a detector needs only the order.
# The paper's text names ReLU networks alone.
erf_misses:
  kind: question
  source: Our question on Fig. S5
  statement: The erf network does not detect the region
  select: {model: erf_2, metric: auroc, ood_set: [between, centre], setting: ""}
  each: ood_set
  below: 0.8
