import pytest

import pipeline as bo
from pipeline.datasets.encoder_tasks import encoder_task

INTENTS = ["card", "loan", "transfer"]
QUESTIONS = "text,category\n" + "".join(f"{intent} {count},{intent}\n" for intent in INTENTS for count in range(8))


def banking(root, train):
    (root / "banking77").mkdir()
    (root / "banking77/train.csv").write_text(train)
    (root / "banking77/test.csv").write_text(QUESTIONS)
    return encoder_task(root, "banking77", [], 1, None, None, {"train": 99, "validation": 4, "test": 99}, 0)


def test_a_held_out_intent_is_ood_alone_and_empty_rows_are_no_questions(tmp_path):
    task = banking(tmp_path, QUESTIONS + ",\n\n")
    [held_out] = {text.split()[0] for text in task.ood}
    assert (len(task.train.y), len(task.validation.y), len(task.test.y), len(task.ood)) == (16, 4, 12, 8)
    for part in (task.train, task.validation, task.test):
        assert [text.split()[0] for text in part.x] == [INTENTS[label] for label in part.y]
        assert INTENTS.index(held_out) not in part.y


@pytest.mark.parametrize(
    ("train", "cause"),
    [
        (QUESTIONS.replace("category", "label"), "not Banking77's file"),
        (QUESTIONS + ",card\n", "lacks questions"),
        (QUESTIONS.partition("transfer")[0], "lacks the intent 'transfer'"),
    ],
    ids=["another header", "no text", "cut short"],
)
def test_a_damaged_file_of_banking77_is_named(tmp_path, train, cause):
    with pytest.raises(bo.InputError, match=rf"train\.csv .*{cause}"):
        banking(tmp_path, train)
