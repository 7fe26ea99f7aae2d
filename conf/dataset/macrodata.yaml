_target_: pipeline.datasets.macrodata.macrodata
# A folder of NPZ files, each with the arrays train, test and test_labels.
path: ${paths.data}/macrodata
# Names such as [oddbench_BridgeScour]. Null takes all.
sets: null
