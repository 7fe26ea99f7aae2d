_target_: pipeline.datasets.tiles.tiles
root: ${paths.data}
# test, or validation for the tiles that our choices rest on.
part: test
seed: ${seed}
