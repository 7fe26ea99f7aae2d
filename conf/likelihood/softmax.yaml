_target_: pipeline.Softmax
