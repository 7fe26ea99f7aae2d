defaults: [classifier_column, _self_]
published:
  published: {map: 0.722, temperature: 0.719, gp_dscs: 0.691}
published_ensemble: {published: 0.747}
published_laplace: {published: 0.695}
published_rgpr: {published: 0.63}
ensemble_against_map:
  statement: The ensemble has a higher mean FPR@95 than MAP
  above: 0
rgpr_uniform: {published: 0.01, within: 0.0005}
