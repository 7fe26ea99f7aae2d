_target_: pipeline.exact_gp
