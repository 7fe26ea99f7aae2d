# What the first paper's authors would call its results, in the order of its abstract and its sections.
prior_decides:
  statement: The prior decides how uncertain a Bayesian network is away from its data
  source: Abstract, Sections 4 and 9
no_intrinsic_link:
  statement: Exact Bayesian inference does not by itself detect OOD inputs
  source: Abstract, Sections 1 and 4
common_architectures:
  statement: The uncertainty of common architectures, such as ReLU networks, is unsuited to detecting OOD inputs
  source: Abstract, Sections 4 and E
finite_like_infinite:
  statement: Finite networks behave as their infinitely wide limits do
  source: Abstract, Section 4
weight_prior:
  statement: The prior over the weights changes the uncertainty drastically, even where the fit is as good
  source: Section 5
limited_domain:
  statement: A good prior can be built into the weights only on a domain that is chosen beforehand
  source: Abstract, Section 5
trade_off:
  statement: A prior that predicts better can be worse at detecting OOD inputs
  source: Abstract, Section 7
rbf_detects:
  statement: In few dimensions, a Gaussian process with the RBF kernel detects OOD inputs
  source: Sections 1 and 4
designed_networks:
  statement: Cosine and RBF networks inherit that ability
  source: Section 4
density:
  statement: The RBF kernel works because its variance is like a density estimate of the inputs
  source: Sections 4 and C
not_distance:
  statement: The kernels of common architectures are no measure of distance, and treat places unequally
  source: Sections 4 and E
images:
  statement: On images, low uncertainty does not mean that an input is like the training data
  source: Sections 6 and E.2
high_dimension:
  statement: The RBF kernel loses its advantage in many dimensions
  source: Section E.2
sampling:
  statement: Sampling where a model is certain shows whether its uncertainty follows the data
  source: Section 8
classification:
  statement: The same differences between priors appear in classification
  source: Section E.1
only_rbf:
  statement: Only the RBF kernel and the RBF network detect the centre of two rings and the gap between them
  source: Fig. S5
replay:
  statement: A model can replay the inputs that it is certain about, and so not forget an earlier task
  source: Section E.3
approximations:
  statement: The paper's approximations, Monte Carlo kernels and HMC, hardly affect its pictures
  source: Sections 4, E and F
table1:
  statement: Two priors have the risks, bounds and evidence of Table 1
  source: Table 1
  needs_all_claims: true
table_s1:
  statement: On SplitMNIST, eight kernels have the accuracies and AUROCs of Table S1
  source: Table S1
  needs_all_claims: true
