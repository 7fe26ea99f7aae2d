"""What the functions of this package measure, as tables and figures name it."""

from pipeline.core.types import Quantity

AUROC = Quantity("auroc", "AUROC")
AUPR = Quantity("aupr", "AUPR")
FPR95_ID_POSITIVE = Quantity("fpr95_id_positive", "FPR@95, ID positive", is_percentage=True)
FPR95_OOD_POSITIVE = Quantity("fpr95_ood_positive", "FPR@95, OOD positive", is_percentage=True)
TEST_ACCURACY = Quantity("test_accuracy", is_percentage=True)
TEST_MSE = Quantity("test_mse", "test MSE")
FLAGGED = Quantity("flagged", is_percentage=True)
FALSE_ALARM_RATE = Quantity("false_alarm_rate", "false alarms", is_percentage=True)
MMD = Quantity("mmd", "MMD²")
P_VALUE = Quantity("p_value", "p-value")
CONTROL_P_VALUE = Quantity("control_p_value", "control's p-value")
