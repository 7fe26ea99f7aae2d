approaches_density:
  kind: statement
  finding: density
  source: Sections C and E.2
  statement: With 64 times the data and a length scale to suit, 1 − σ² comes at least twice as near to the true density
  select: {inference: certainty, metric: total_variation, setting: 1280 points}
  versus: {setting: 20 points}
  ratio: true
  at_most: 0.5
  note: >-
    More data bring it no nearer. With the paper's small noise, one training point nearby already takes 1 − σ² to
    about 1, so it tells where data lie, and not how densely. With a far larger noise it does approach the density.
control:
  kind: sanity
  source: Our check
  statement: The kernel density estimate does so
  select: {inference: kde, metric: total_variation, setting: 1280 points}
  versus: {setting: 20 points}
  ratio: true
  at_most: 0.5
decays_with_dimension:
  kind: statement
  finding: high_dimension
  source: Section E.2
  statement: At its best length scale, 1 − σ² lies farther from the true density in 32 dimensions than in two
  select: {inference: certainty, metric: total_variation, setting: 32 dimensions}
  versus: {setting: 2 dimensions}
  above: 0
