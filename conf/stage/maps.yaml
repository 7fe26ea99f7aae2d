_target_: pipeline.stages.maps.maps
name: map
caption: The posterior of the latent function.
grid: ${budget.grid}
# Rows of cells, each model[/inference][:quantity]. Null gives each model a panel.
layout: null
# True gives the panels of one quantity the same colour scale.
shared_scale: false
# False draws the figure alone.
measure: true
# The PAC-Bayes bound. A sampled network's evidence is annealed through at most this many temperatures.
bound: true
delta: 0.05
beta: 2.0
temperatures: ${oc.select:budget.temperatures,400}
