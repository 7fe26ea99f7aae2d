"""A column of RGPR's table."""

from pipeline.stages.classifier_table.column import ClassifierTable

# Configs name the stage so.
classifier_table = ClassifierTable
