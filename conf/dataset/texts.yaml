_target_: pipeline.auditing.network_data.texts
# A table, JSON records, a .txt file with one text a line, or a folder of .txt files.
path: ???
# A table's column of texts, unless it has only one; and any column of classes.
column: null
target: null
# A column that names each text's author, thread or the like, and one of dates or numbers.
# For a folder, regular expressions whose first group finds those in a path.
groups: null
time: null
# Texts known to be OOD, in any of the same forms.
ood_path: null
# Classes that count as OOD, and that the detector never sees.
held_out: []
# A name on the Hugging Face hub, or a model's folder. The revision is a commit; null takes the latest.
encoder: sentence-transformers/all-MiniLM-L6-v2
revision: null
# The modules to read. auto takes each block.
layers: auto
# Of more inputs, this many are taken at random.
max_inputs: 10000
# Each is worked out from the file unless given.
delimiter: null
encoding: null
sheet: null
header_row: null
