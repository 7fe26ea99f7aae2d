_target_: pipeline.models.classifiers.ConvNet
channels: ${budget.convnet.channels}
hidden: ${budget.convnet.hidden}
dense_norm: true
