_target_: tests.outside.rational.RationalQuadratic
lengthscale: 1.0
