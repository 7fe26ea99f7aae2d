# Among about 300 compared moments, a difference of 4 standard errors has a chance of 2% at most.
same_posterior:
  kind: sanity
  source: Our check
  statement: NUTS and HMC agree within Monte Carlo error
  select: {metric: largest_z}
  at_most: 4
