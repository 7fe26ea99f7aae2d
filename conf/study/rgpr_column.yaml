# @package _global_
# What the columns of RGPR's table share. Each gives its own released values.
paper: rgpr
column:
  # "published" for the authors' network and recipe, and else "other".
  network: ${oc.select:budget.resnet.kind,other}
  # The rows that stand for the authors' in the claims. Their released values fit their own networks alone.
  authors: ${column.${column.network}}
  other:
    departure: these are not the authors' networks, but smaller ones
    laplace: laplace_noise
    # The row that RGPR extends.
    base: laplace
    rgpr: rgpr
    rgpr_noise: rgpr_noise
    released: null
  published:
    departure: ""
    laplace: laplace_released
    base: laplace_released
    rgpr: rgpr_released
    rgpr_noise: rgpr_noise_released
    released:
      _target_: pipeline.stages.classifier_table.contenders.ReleasedSettings
