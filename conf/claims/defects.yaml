# Written with the figures of the validation tiles in view, and before any of the test tiles.
detects:
  kind: question
  source: Defects
  statement: The default tells defective photographs from good ones with an AUROC of at least 0.83
  select: {model: views, metric: auroc, ood_set: all}
  at_least: 0.83
locates:
  kind: question
  source: Defects
  statement: For three quarters of the defects, the map's peak is on the defect or within a patch of it
  select: {model: views, metric: peak_on_defect, ood_set: all}
  at_least: 0.75
beats_rivals:
  kind: question
  source: Defects
  statement: The default has a higher AUROC than this rival
  select: {model: [nearest_cosine, patchcore, patchcore_tuned], metric: lead}
  each: model
  above: 0
gp_adds:
  kind: question
  source: Defects
  statement: On the same patches, the GP has a higher AUROC than this rule
  select: {model: [nearest_patch, patchcore, patchcore_tuned], metric: gain_of_gp}
  each: model
  above: 0
few_false_alarms:
  kind: question
  source: Defects
  statement: At a rate of 5%, the default flags at most 8% of the good photographs of new tiles
  select: {model: views, metric: false_alarm_rate}
  at_most: 0.08
