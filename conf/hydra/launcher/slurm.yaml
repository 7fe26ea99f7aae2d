# Needs the slurm extra. Name your site's queue with hydra.launcher.partition=NAME.
defaults:
  - submitit_slurm
  - _self_

timeout_min: 240
cpus_per_task: 4
mem_gb: 8
array_parallelism: 32
# A job that reaches its time limit is requeued this often, and goes on from the cache.
max_num_timeout: 10
