# The paper gives one training subset, and no spread. The tolerance was set with one trial subset in view.
published_accuracy:
  finding: accuracy
  hindsight: true
  source: Table 1
  statement: Test accuracy on MNIST from 1,000 training images, under the ReLU kernel of depth 20
  select: {metric: test_accuracy}
  published: 0.9279
  within: 0.01
