_target_: pipeline.stages.maps.maps
name: map
caption: The posterior of the latent function.
grid: ${budget.grid}
# Rows of cells, each model[/inference][:quantity]. Null gives each model a panel.
layout: null
