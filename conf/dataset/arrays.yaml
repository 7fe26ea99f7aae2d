_target_: pipeline.datasets.user_data.arrays
path: ???
# Names of arrays in the NPZ file. By default x or the only array, and y if there is one.
features: null
target: auto
ood_path: null
held_out: []
task: auto
# One factor for all features keeps an embedding's geometry.
scaling: shared
