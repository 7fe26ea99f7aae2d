"""A column of RGPR's table."""

from pipeline.stages.classifier_table.column import classifier_table

__all__ = ["classifier_table"]
