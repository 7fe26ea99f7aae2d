_target_: pipeline.repulsive_ensemble
members: 10
# The random inputs of each step, at which the functions repel each other.
points: 4
steps: ${oc.select:budget.descent_steps,6000}
learning_rate: 0.03
