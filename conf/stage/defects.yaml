_target_: pipeline.stages.defects.study.defects
encoder: facebook/dinov2-small
false_alarm_rate: 0.05
rivals:
  nearest_patch: {_target_: pipeline.stages.defects.patchcore.NearestPatch}
  # As its paper describes it, with the smallest of its coresets.
  patchcore: {_target_: pipeline.stages.defects.patchcore.PatchCore, window: 3, share: 0.01, neighbours: 9}
  # The best of twelve settings on the validation tiles.
  patchcore_tuned: {_target_: pipeline.stages.defects.patchcore.PatchCore, window: 1, share: 0.1, neighbours: 3}
