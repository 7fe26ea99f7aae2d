# What RGPR's authors would call their results, the most important first.
uniform_far_away:
  statement: Far from the data, RGPR makes a ReLU classifier as unsure as a guess
  source: '"RGPR fixes asymptotic overconfidence"'
map_overconfident:
  statement: Far from the data, an ordinary ReLU classifier is certain
  source: '"Problem with ReLU nets"'
bayes_mitigates:
  statement: A Bayesian treatment lessens that overconfidence, and does not remove it
  source: '"Bayesian ReLU nets"'
table:
  statement: On images, RGPR lets the fewest OOD inputs pass, by the numbers of its table
  source: '"OOD detection"'
  needs_all_claims: true
keeps_prediction:
  statement: RGPR leaves the network's predictions as they are
  source: '"A brief summary"'
near_the_data:
  statement: With hidden layers, RGPR also helps at a finite distance from the data
  source: '"Extending RGPR to non-asymptotic regimes"'
post_hoc:
  statement: RGPR can be added to a trained Bayesian network, as a variance that approximates the exact posterior
  source: '"Extending ReLU BNNs"'
cubic_growth:
  statement: A Bayesian network's variance grows with the square of the distance, and RGPR's with the cube
  source: '"Achieving the uniform confidence"'
