_target_: pipeline.datasets.adbench.adbench
root: ${paths.data}
# Names such as [45_wine,14_glass]. Null takes all.
sets: null
