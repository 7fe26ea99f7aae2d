accuracy:
  statement: From 1,000 images, the kernel of a deep ReLU network classifies MNIST and CIFAR-10 as its table says
  source: Table 1
  needs_all_claims: true
