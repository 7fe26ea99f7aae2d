# As cpu, but the MNIST column of RGPR's table has the authors' network and recipe, and all OOD images.
defaults: [cpu, _self_]
name: overnight
convnet: {kind: published, channels: [32, 64], hidden: 1024, epochs: 100, padding: 2, members: 5, ood_images: null, gp_steps: 4000}
bfloat16: false
seconds: {rgpr_mnist: 26000}
