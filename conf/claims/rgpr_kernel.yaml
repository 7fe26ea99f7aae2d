cubic:
  kind: sanity
  source: RGPR
  statement: The kernel's variance grows as α³
  select: {metric: growth_exponent}
  published: 3
  within: 0.001
