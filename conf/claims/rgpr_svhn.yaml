defaults: [classifier_column, _self_]
published:
  published: {map: 0.178, temperature: 0.176, gp_dscs: 0.191}
published_ensemble: {published: 0.113}
published_laplace: {published: 0.157}
published_rgpr: {published: 0.096}
ensemble_against_map:
  statement: The ensemble has a lower mean FPR@95 than MAP
  below: 0
