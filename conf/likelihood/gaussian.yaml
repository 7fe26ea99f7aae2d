_target_: pipeline.Gaussian
# A number, or learned.
variance: 0.02
