_target_: pipeline.stages.image_planes.image_planes
name: image_planes
caption: The posterior on the planes through α, β and γ.
panels: [mean, std, images]
# least_uncertain or random
delta: least_uncertain
ood_set: fashion_mnist
grid: ${budget.grid}
