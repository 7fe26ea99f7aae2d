defaults:
  - _self_
  - findings@papers.priors.findings: priors
  - findings@papers.rgpr.findings: rgpr
  - budget: cpu
  - dataset: gmm
  - model: rbf
  - likelihood: gaussian
  - inference: exact
  - scorer@scorers.knn: knn
  - scorer@scorers.mahalanobis: mahalanobis
  - stage: maps
  - style: paper
  - experiment: single
  - optional sampled_size: ${dataset}_${inference}
  - optional claims: ${experiment}
  - short: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

title: One model on one data set
seed: 0
# How many seeds to run: seed, seed + 1000, …. Tables give their mean, and each one votes on each claim.
repeats: 1
# For the run's log and report.
notes: []
# Where classifier networks train and predict: cpu, cuda, cuda:1, …
device: cpu
# Stop with an error where a run would fall back on the embedded sample.
require_full_data: false
paths:
  data: ${oc.env:BAYES_OOD_DATA,data}
  outputs: outputs

# An experiment may name several models, further inference methods, and further stages.
models: {}
inferences: {}
more_stages: {}
# Other settings of the dataset, each under a name. They are measured too, with that name as their setting.
variants: {}
# What an audit and the classifier table compare, beside their own methods.
scorers: {}
# If this is not empty, the run is a reproduction of these experiments.
experiments: []
# Those of them that may finish late. One job at a time is kept for the others, the shortest first.
unhurried: []
# Those that run in their short version, from conf/short.
shortened: []
# How many of them run at once. Null takes the cores, within the free memory.
jobs: null
# The threads of each. Null shares the cores out, but then trained networks depend on jobs.
threads: ${oc.select:budget.threads,1}
# Take an experiment whole from the cache, if its config, data and code are unchanged.
reuse: true
# Log the run to MLflow. Its folder is written in any case.
track: true
# Whether an audit sends its MLflow model, which holds training data, to a tracking server.
upload_model: false
# The metric that a search by hydra/sweeper=optuna is for, such as between/auroc.
objective: null

# Which of the `papers` an experiment's published numbers and statements come from.
paper: null
# What a report says of each. An experiment's config may add one.
papers:
  priors:
    heading: "The first paper: uncertainty depends on the prior"
    called: The first paper
    thesis: >-
      claims that it depends on the prior, which is what the network assumes before it sees data, and that common
      networks often fail.
    citation: >-
      The first paper is Francesco D'Angelo and Christian Henning, *On out-of-distribution detection with Bayesian
      neural networks*, and the numbers of figures, tables and sections are its own.
    picture:
      experiment: fig_s5
      figure: fig_s5
      description: Maps of the uncertainty of seven models that were trained on two rings of points
      caption: >-
        Seven models have learnt from the same two rings of points. Brighter means less certain. Look between the
        rings: a model that is dark there is certain, although it has seen no data there.
  rgpr:
    heading: "The second paper: RGPR"
    called: The second paper
    thesis: >-
      claims that ReLU classifiers are overconfident far from their data, and that added uncertainty which grows with
      the distance, called RGPR, repairs that.
    citation: >-
      The second, on RGPR, is Agustinus Kristiadi, Matthias Hein and Philipp Hennig, *An Infinite-Feature Extension for
      Bayesian ReLU Nets That Fixes Their Asymptotic Overconfidence*.

hydra:
  output_subdir: null
  callbacks:
    sweep: {_target_: pipeline.run.sweep_hook.SweepHook}
  job:
    name: bayes-ood
  run:
    dir: ${expand_home:${paths.outputs}}/runs/${now:%Y-%m-%d_%H-%M-%S_%f}_${hydra:runtime.choices.experiment}
  sweep:
    dir: ${expand_home:${paths.outputs}}/runs/${now:%Y-%m-%d_%H-%M-%S_%f}_sweep
    subdir: ${hydra.job.num}
  help:
    template: |
      Does Bayesian uncertainty detect out-of-distribution inputs?

        bayes-ood reproduce [KEY=VALUE …]      every experiment, its verdicts and the report
        bayes-ood experiment=studies           our own studies, in full
        bayes-ood experiment=table_s1          one experiment
        bayes-ood dataset=rings model=relu model.depth=2 inference=nuts
        bayes-ood -m dataset=gmm,rings model=rbf,relu seed=0,1
        bayes-ood experiment=audit dataset=table dataset.path=FILE dataset.target=COLUMN
        bayes-ood experiment=audit dataset=images dataset.path=FOLDER
        bayes-ood experiment=audit dataset=texts dataset.path=FILE dataset.column=COLUMN
        bayes-ood experiment=rgpr_table dataset.path=FOLDER dataset.network._target_=MODULE.CLASS
        bayes-ood score DETECTOR FILE_OR_FOLDER [--out CSV] [--explain] [--maps FOLDER]
        bayes-ood drift DETECTOR FILE_OR_FOLDER
        bayes-ood report [RUN_FOLDER]
        bayes-ood rerun RUN_FOLDER
        bayes-ood compare RUN_FOLDER RUN_FOLDER
        bayes-ood dashboard

      Keys: seed, repeats, jobs, reuse, track, device, paths.data, paths.outputs, require_full_data.
      Add --cfg job to see all keys of a command, and --config-dir DIR for configs of your own.

      Groups, chosen with GROUP=OPTION:

      $APP_CONFIG_GROUPS
