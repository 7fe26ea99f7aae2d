_target_: pipeline.DSCSKernel
