# Needs the slurm extra. Name your site's queue with hydra.launcher.partition=NAME.
defaults:
  - submitit_slurm
  - _self_

timeout_min: 240
cpus_per_task: 4
mem_gb: 8
array_parallelism: 32
