cubic:
  kind: statement
  finding: cubic_growth
  source: RGPR, "Super-quadratic variance does exist"
  statement: The kernel's variance grows as α³
  select: {metric: growth_exponent}
  published: 3
  within: 0.001
