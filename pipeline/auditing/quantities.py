"""What an audit measures, beside the usual metrics of detection."""

from pipeline.core.types import Quantity

SELECTION_FLAGGED = Quantity("selection_flagged", "selection, flagged", is_percentage=True)
SELECTION_AUROC = Quantity("selection_auroc", "selection AUROC")
LATEST_FALSE_ALARMS = Quantity("false_alarm_rate_latest", "false alarms, latest rows", is_percentage=True)
NOISE_OVER_SIGNAL = Quantity("noise_over_signal", "noise over prior variance")
