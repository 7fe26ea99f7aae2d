_target_: pipeline.inputs.user_data.table
path: ???
target: null
# A table of rows known to be OOD.
ood_path: null
# Classes of the target that count as OOD, and that the detector never sees.
held_out: []
# auto, regression or classification
task: auto
# column, shared or none
scaling: column
# Columns to leave out, to use although they look like dates or identifiers, and to read as categories.
ignore: []
keep: []
categorical: []
# Categories that are spelled like a missing cell, as in [NA].
not_missing: []
# A column that names each row's subject, site or the like. Whole groups are then held out.
groups: null
# A column of dates or numbers. The latest rows are then held out.
time: null
# Limits that no ordinary row breaks, as in {price: [0, null]}.
bounds: null
# error or flag: what becomes of a row with text or infinity in a column of numbers.
bad_cells: error
# Each is worked out from the file unless given. decimal is point or comma.
decimal: null
delimiter: null
encoding: null
sheet: null
header_row: null
