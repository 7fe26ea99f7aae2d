_target_: pipeline.stages.anomaly_benchmark.anomaly_benchmark
# At most this many normal rows, and as many anomalies, are drawn from a test set. Null takes all.
test_rows: 10000
# Sets with more training rows count as large.
large: 13000
# For the priors other than the default's.
max_exact_rows: 2000
inducing_points: 512
# AUROC as published with KCM (github.com/jose-melo/kernel-contraction-matching).
published:
  methods: [KCM, DTE-NP, LUNAR, IForest]
  sets:
    '1_ALOI': [0.641, 0.7, 0.734, 0.542]
    '4_breastw': [0.9927, 0.987, 0.989, 0.995]
    '6_cardio': [0.9621, 0.945, 0.958, 0.94]
    '8_celeba': [0.7404, 0.663, 0.629, 0.718]
    '11_donors': [0.9791, 0.999, 1.0, 0.891]
    '14_glass': [0.9018, 0.879, 0.89, 0.806]
    '16_http': [0.9995, 1.0, 0.997, 0.992]
    '18_Ionosphere': [0.9734, 0.978, 0.976, 0.9]
    '20_letter': [0.9288, 0.903, 0.927, 0.621]
    '22_magic.gamma': [0.835, 0.839, 0.853, 0.77]
    '24_mnist': [0.9516, 0.944, 0.934, 0.864]
    '26_optdigits': [0.9604, 0.961, 0.997, 0.809]
    '28_pendigits': [0.9989, 0.999, 0.999, 0.971]
    '30_satellite': [0.874, 0.878, 0.878, 0.798]
    '32_shuttle': [0.9989, 0.999, 1.0, 0.997]
    '34_smtp': [0.9027, 0.933, 0.935, 0.907]
    '37_Stamps': [0.9532, 0.949, 0.941, 0.938]
    '39_vertebral': [0.5345, 0.45, 0.45, 0.426]
    '41_Waveform': [0.7705, 0.755, 0.76, 0.723]
    '43_WDBC': [0.9926, 0.991, 0.994, 0.991]
    '45_wine': [0.9756, 0.972, 0.978, 0.934]
    '47_yeast': [0.4675, 0.46, 0.457, 0.421]
