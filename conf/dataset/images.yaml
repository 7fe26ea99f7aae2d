_target_: pipeline.auditing.network_data.images
# A folder of pictures. Its subfolders are their classes.
path: ???
# A folder of pictures known to be OOD.
ood_path: null
# Classes that count as OOD, and that the detector never sees.
held_out: []
# Regular expressions, whose first group finds in a picture's path its object, or its date or number.
# Whole objects, or the latest pictures, are then held out.
groups: null
time: null
# A name on the Hugging Face hub, or a model's folder. The revision is a commit; null takes the latest.
encoder: facebook/dinov2-small
revision: null
# The modules to read. auto takes each block.
layers: auto
# Of more inputs, this many are taken at random.
max_inputs: 10000
