rbf_is_distance:
  kind: sanity
  source: Fig. S4
  statement: The RBF kernel falls with distance
  select: {model: rbf, metric: rank_correlation}
  at_most: -0.99
# A rank correlation near −1 says little here: any kernel is larger within the two clusters than between them.
common_are_not:
  kind: statement
  source: Fig. S4
  statement: The best falling function of distance misses at least a tenth of the kernel's variance
  select: {model: [relu, relu_2, erf_2], metric: unexplained_share}
  each: model
  at_least: 0.1
related_to_rbf:
  kind: statement
  source: Section 4
  statement: The kernels of the cosine and RBF networks are nearly functions of distance
  select: {model: [cosine, rbf_network], metric: unexplained_share}
  below: 0.1
