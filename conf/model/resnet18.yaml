_target_: pipeline.models.classifiers.ResNet18
width: ${budget.resnet.width}
