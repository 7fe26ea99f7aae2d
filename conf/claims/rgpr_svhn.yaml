defaults: [classifier_column, _self_]
published:
  published:
    {map: 0.178, temperature: 0.176, ensemble: 0.113, gp_dscs: 0.191, laplace: 0.157, rgpr: 0.096, rgpr_noise: 0.096}
ensemble_against_map:
  statement: The ensemble has a lower mean FPR@95 than MAP
  below: 0
