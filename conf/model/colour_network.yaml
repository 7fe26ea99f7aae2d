# The budget's network for colour images: six convolutions on a CPU, and the published ResNet-18 under budget=paper.
_target_: ${oc.select:budget.resnet.network,pipeline.models.classifiers.ResNet18}
width: ${budget.resnet.width}
