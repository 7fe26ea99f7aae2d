_target_: pipeline.inputs.user_data.arrays
path: ???
# Names of arrays in the NPZ file. By default x or the only array, and y if there is one.
features: null
target: auto
# Names of arrays with each input's group, and with its date or number.
groups: null
time: null
ood_path: null
held_out: []
task: auto
# One factor for all features keeps an embedding's geometry.
scaling: shared
