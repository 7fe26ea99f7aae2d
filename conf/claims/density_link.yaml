variance_follows_density:
  kind: statement
  finding: density
  source: Sections 4 and C
  statement: The RBF kernel's variance is inversely related to the inputs' density
  select: {model: rbf, metric: rank_correlation}
  cases: {"Section F's data": {setting: ""}, "the released data": {setting: released data}}
  below: 0
relu_less_so:
  kind: statement
  finding: common_architectures
  source: Section 4
  statement: The ReLU kernel's variance follows the density less
  select: {model: relu_2, metric: rank_correlation}
  versus: {model: rbf}
  cases: {"Section F's data": {setting: ""}, "the released data": {setting: released data}}
  above: 0
relu_much_less_so:
  kind: question
  hindsight: true
  source: Our question on Section 4
  statement: The ReLU kernel's rank correlation with the density is weaker by 0.1
  select: {model: relu_2, metric: rank_correlation, setting: ""}
  versus: {model: rbf}
  at_least: 0.1
weights_not_negative:
  kind: statement
  finding: density
  source: Section C
  statement: The weights βᵢ of Eq. 8 are never negative
  select: {model: rbf, metric: negative_beta_share}
  cases: {"Section F's data": {setting: ""}, "the released data": {setting: released data}}
  at_most: 0
  note: >-
    Nearly half of them are negative. They are the entries of A⁻¹k*, whose sign nothing bounds. Two training points
    suffice: at 0 and 1, with the paper's kernel and noise, β₁ is −0.34 at x* = 2.
