# %% [markdown]
# # A detector for texts
#
# A bank's assistant should hand over questions that are not about banking. This tutorial builds a detector for those
# from ordinary questions alone. It downloads a 90 MB encoder once, and then runs in a few seconds.
#
# ## Ordinary texts
#
# We make up 360 questions from parts, so that the tutorial needs no data. Real questions vary far more, and are harder
# to tell from others: see [the benchmark](../your-network.md#how-the-scorers-compare).

# %%
import random

import matplotlib.pyplot as plt

import pipeline as bo

openings = ["how do i", "can you help me", "i need to", "please tell me how to", "is there a way to", "i want to"]
wishes = ["pay my bill", "freeze my card", "check my balance", "open an account", "send money", "get a loan"]
wishes += ["change my pin", "order a new card", "see my last payments", "raise my credit limit", "stop a cheque"]
wishes += ["close my account", "dispute a charge", "set up a direct debit", "find my account number"]
endings = ["", " today", " online", " in the app"]
questions = [f"{opening} {wish}{ending}" for opening in openings for wish in wishes for ending in endings]
random.Random(0).shuffle(questions)
known, new = questions[:300], questions[300:]

# %% [markdown]
# ## Fit
#
# Name an encoder on the Hugging Face hub. `fit` turns each text into the encoder's features, and sets the threshold by
# scoring texts that it has held out.
#
# Left to itself, `fit` would find that our questions are [near-duplicates](../detector.md#finding-them-unaided), and
# hold them out in whole sets. That is right where new texts will be worded in new ways. Here they come from the same
# parts as the known ones, so we declare the questions independent: each is a group by itself.

# %%
detector = bo.NetworkDetector("sentence-transformers/all-MiniLM-L6-v2").fit(known, groups=range(len(known)))

others = ["how do i bake rye bread", "i want to see the northern lights", "can you help me name my cat"]
others += ["what is the capital of peru", "i need to fix a flat tyre", "is there a way to learn greek online"]
ordinary, strange = detector.assess(new), detector.assess(others)
print(f"flagged: {ordinary['flag'].mean():.0%} of new banking questions, {strange['flag'].mean():.0%} of the others")
assert ordinary["flag"].mean() < 0.2
assert strange["flag"].all()

# %%
figure, ax = plt.subplots(figsize=(7, 3.2), layout="constrained")
ax.hist([ordinary["score"], strange["score"]], bins=30, stacked=True, label=["banking", "other topics"])
ax.set(xlabel="score (higher is more unusual)", ylabel="questions")
ax.legend()
plt.show()

# %% [markdown]
# ## Ask why
#
# For a flagged text, `explain` gives the nearest training texts, each with its place in the list. If even those are
# about something else, the flag is right.

# %%
reason = detector.explain(others).iloc[0]
print(others[0])
print(reason.replace(" “", "\n  “"))

# %% [markdown]
# The detector knows only what you show it. This question is about banking, but is worded as none of ours is:

# %%
print(detector.assess(["my salary has not arrived yet"]).drop(columns="prediction"))

# %% [markdown]
# So fit on real traffic, with all its variety.
#
# ## Save it

# %%
detector.save("banking.safetensors")
assert bo.load_detector("banking.safetensors").assess(others)["flag"].all()

# %% [markdown]
# The file names the encoder and its revision, and does not hold its weights. Pictures work the same way, with
# `bo.NetworkDetector("facebook/dinov2-small").fit("photos/")`. [The guide](../pictures-and-texts.md) has the commands
# that go from a folder or a CSV file to a report and a served model.
#
# ---
#
# This page is made from the script [texts.py](texts.py). Run it with Python, or open it as a notebook:
# as it is in VS Code, or in Jupyter after `jupytext --to ipynb texts.py`.
