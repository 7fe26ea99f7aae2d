# @package _global_
# The chosen dataset, model, inference and stage, as they are.
