defaults: [classifier_column, _self_]
published:
  published:
    {map: 0.722, temperature: 0.719, ensemble: 0.747, gp_dscs: 0.691, laplace: 0.695, rgpr: 0.630, rgpr_noise: 0.630}
ensemble_against_map:
  statement: The ensemble has a higher mean FPR@95 than MAP
  above: 0
rgpr_uniform: {published: 0.01, within: 0.0005}
