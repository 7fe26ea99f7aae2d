# %% [markdown]
# # A monitor for a table
#
# A model in use gets new rows every week. This tutorial builds a monitor that flags single odd rows, says why,
# and tells when a whole batch has changed. It runs in a few seconds.
#
# ## Fit it on ordinary rows
#
# The rows are scikit-learn's diabetes data (Efron, Hastie, Johnstone and Tibshirani): ten measurements for each of 442
# patients. We fit on 250 of them, and deal the rest out as four weeks.

# %%
import matplotlib.pyplot as plt
from sklearn.datasets import load_diabetes

import pipeline as bo

patients = load_diabetes(as_frame=True, scaled=False).data.sample(frac=1, random_state=0)
patients = patients.rename(columns={"bp": "pressure", "s1": "cholesterol", "s2": "ldl", "s3": "hdl", "s6": "glucose"})
known = patients[:250]
weeks = {week: patients[250:][week - 1 :: 4].copy() for week in (1, 2, 3, 4)}

detector = bo.OODDetector(false_alarm_rate=0.05).fit(known)
print(detector.assess(weeks[1]).drop(columns="prediction").head(3))

# %% [markdown]
# The `p_value` is the share of ordinary rows that look at least as odd. A row is flagged if that is at most 0.05, so
# about one ordinary row in twenty is a false alarm.
#
# ## Two faults
#
# In week 3, someone drops a decimal point in one row. In week 4, the laboratory reports glucose in mmol/l in place of
# mg/dl.

# %%
mistyped = weeks[3].index[0]
weeks[3].loc[mistyped, "bmi"] *= 10
weeks[4]["glucose"] /= 18

print(detector.explain(weeks[3])[mistyped])
print(detector.explain(weeks[4]).iloc[0])

# %% [markdown]
# Each reason names the column. The flags of all four weeks show the difference between the two faults:

# %%
figure, ax = plt.subplots(figsize=(7, 3.4), layout="constrained")
percent_flagged = [100 * detector.assess(rows)["flag"].mean() for rows in weeks.values()]
ax.bar([f"week {week}" for week in weeks], percent_flagged, width=0.5)
ax.axhline(5, color="black", linestyle="--", label="expected false alarms")
ax.set_ylabel("rows flagged (%)")
ax.legend(loc="upper left")
plt.show()

# %% [markdown]
# ## Has the whole batch changed?
#
# One bad row is lost among the false alarms of a week, and is no change of the batch. `drift` tests the batch as a
# whole, and each column. A small p-value means that it differs from the training rows. The `effect` says how much, from
# 0 to 1.

# %%
for week, rows in weeks.items():
    print(f"week {week}: p = {detector.drift(rows).p_value:.2g}")

drift = detector.drift(weeks[4])
print(drift.columns.nsmallest(2, "p_value").to_string())
assert drift.p_value < 0.001

# %% [markdown]
# ## Run it every week
#
# Save the detector once:

# %%
detector.save("patients.safetensors")
assert bo.load_detector("patients.safetensors").assess(weeks[3])["flag"][mistyped]

# %% [markdown]
# A scheduler can then run these on each week's file. The second exits with code 3 on drift.
#
#     bayes-ood score patients.safetensors week.csv --explain --out scores.csv
#     bayes-ood drift patients.safetensors week.csv --fail-on-drift --min-effect 0.1
#
# If your rows come from repeated subjects or follow each other in time, pass `groups=` or `time=` to `fit`. It
# [looks for such rows](../detector.md#finding-them-unaided) itself, but where it misses them, there will be far more
# false alarms than you asked for.
#
# ---
#
# This page is made from the script [table.py](table.py). Run it with Python, or open it as a notebook:
# as it is in VS Code, or in Jupyter after `jupytext --to ipynb table.py`.
