ordering_between:
  kind: statement
  finding: prior_decides
  source: Section E, Fig. S5
  statement: Between the rings, the RBF kernel and the RBF network detect better than ReLU networks
  select: {model: [rbf, rbf_network], metric: auroc, ood_set: between}
  versus: {model: [relu, relu_2]}
  cases: {"Section F's data": {setting: ""}, "the released data": {setting: released data}}
  above: 0
ordering_centre:
  kind: statement
  finding: prior_decides
  source: Section E, Fig. S5
  statement: In the centre, the RBF kernel and the RBF network detect better than ReLU networks
  select: {model: [rbf, rbf_network], metric: auroc, ood_set: centre}
  versus: {model: [relu, relu_2]}
  cases: {"Section F's data": {setting: ""}, "the released data": {setting: released data}}
  above: 0
  note: >-
    With the released code's 100 training points, ReLU networks detect the centre nearly as well.
rbf_detects:
  kind: statement
  finding: only_rbf
  hindsight: true
  source: Section E, Fig. S5
  statement: The RBF kernel and the RBF network detect the centre and the gap
  select: {model: [rbf, rbf_network], metric: auroc, ood_set: [centre, between]}
  cases: {"Section F's data": {setting: ""}, "the released data": {setting: released data}}
  at_least: 0.8
relu_misses:
  kind: statement
  finding: common_architectures
  hindsight: true
  source: Section E, Fig. S5
  statement: ReLU networks do not detect the region
  select: {model: [relu, relu_2], metric: auroc, ood_set: [between, centre]}
  each: ood_set
  cases: {"Section F's data": {setting: ""}, "the released data": {setting: released data}}
  below: 0.8
  note: >-
    A ReLU network does detect the centre. σ is low there, as the paper's map shows: 0.20 under two layers, against
    0.60 outside the rings. But it is lower still on the rings, 0.14, and a detector needs only the order.
# The caption says "Only", which speaks of all other priors.
others_miss:
  kind: statement
  finding: only_rbf
  hindsight: true
  source: Fig. S5
  statement: Another prior does not detect the gap between the rings
  select: {model: [erf_2, cosine], metric: auroc, ood_set: between}
  each: model
  cases: {"Section F's data": {setting: ""}, "the released data": {setting: released data}}
  below: 0.8
  note: >-
    The cosine network does detect it. Its kernel is nearly the RBF kernel, as Section 4 itself says.
others_miss_centre:
  kind: statement
  finding: only_rbf
  hindsight: true
  source: Fig. S5
  statement: Another prior does not detect the centre of the rings
  select: {model: [erf_2, cosine], metric: auroc, ood_set: centre}
  each: model
  cases: {"Section F's data": {setting: ""}, "the released data": {setting: released data}}
  below: 0.8
  note: >-
    They do detect it. As under ReLU, σ is higher in the centre than on the rings, and a detector needs only that
    order.
