_target_: tests.outside.box.Box
quantile: 0.1
