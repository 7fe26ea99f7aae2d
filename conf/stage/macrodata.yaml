_target_: pipeline.stages.anomaly_benchmark.anomaly_benchmark
name: macrodata
# At most this many normal rows, and as many anomalies, are drawn from a test set. Null takes all.
test_rows: 10000
# Sets with more training rows count as large.
large: 13000
# For the GP of each model.
max_exact_rows: 2000
inducing_points: 512
published: {methods: [], sets: {}}
