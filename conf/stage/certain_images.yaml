_target_: pipeline.stages.certain_images.certain_images
name: certain_images
count: 64
steps: ${budget.langevin_steps}
