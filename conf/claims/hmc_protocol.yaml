# The threshold is the one by which a finite network's map resembles its kernel's.
same_map:
  kind: statement
  finding: approximations
  source: Sections 4 and F
  statement: The paper's HMC protocol gives the posterior's σ map
  select: {model: [cosine, relu_narrow], inference: published, metric: distance_from_reference}
  each: model
  at_most: 0.2
converges:
  kind: question
  source: Our question on Section F
  statement: The chains of the paper's HMC protocol converge
  select: {model: [cosine, relu_narrow], inference: published, metric: r_hat}
  each: model
  at_most: 1.05
