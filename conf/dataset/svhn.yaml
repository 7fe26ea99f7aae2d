defaults: [mnist, _self_]
name: svhn
ood_sets: [cifar10, cifar100, lsun, fashion_mnist]
extra_sets: [mnist]
train_limit: ${budget.resnet.images}
ood_limit: ${oc.select:budget.resnet.ood_images,null}
