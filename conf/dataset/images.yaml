_target_: pipeline.datasets.raw.audited.images
# A folder of pictures. Its subfolders are their classes.
path: ???
# A folder of pictures known to be OOD.
ood_path: null
# Classes that count as OOD, and that the detector never sees.
held_out: []
# A name on the Hugging Face hub, or a model's folder. The revision is a commit; null takes the latest.
encoder: facebook/dinov2-small
revision: null
# The modules to read. auto takes each block.
layers: auto
# Of more inputs, this many are taken at random.
max_inputs: 10000
