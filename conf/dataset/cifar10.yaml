defaults: [mnist, _self_]
name: cifar10
ood_sets: [svhn, cifar100, lsun, fashion_mnist]
extra_sets: [mnist]
train_limit: ${budget.resnet.cifar10_images}
ood_limit: ${oc.select:budget.resnet.ood_images,null}
