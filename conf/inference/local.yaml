_target_: pipeline.local_gp
neighbours: 32
