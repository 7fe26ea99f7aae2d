variance_follows_density:
  kind: statement
  source: Section C
  statement: The RBF kernel's variance falls as the density estimate rises
  select: {model: rbf, metric: rank_correlation}
  at_most: -0.9
relu_less_so:
  kind: statement
  source: Section 4
  statement: The ReLU kernel's variance follows the density clearly less
  select: {model: relu_2, metric: rank_correlation}
  versus: {model: rbf}
  at_least: 0.1
  note: It does follow it less, though by less than our margin.
weights_not_negative:
  kind: statement
  source: Section C
  statement: The weights βᵢ of Eq. 8 are never negative
  select: {model: rbf, metric: negative_beta_share}
  at_most: 0
  note: They are the entries of A⁻¹k*, and nothing bounds their sign.
