_target_: pipeline.Bernoulli
