"""`labels.csv`, and the pictures of the most doubted labels."""

from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from decoct.report import LABELS_FILE, SUSPECT_IMAGES, LabelAudit
from decoct.spreadsheet import write_csv
from decoct_core.data.dataset import Dataset
from decoct_core.data.selection import Selection
from decoct_core.robust.audit import Judge, verdicts

_PICTURED = 200


def write_suspects(judge: Judge, dataset: Dataset, data: Selection, out: Path) -> LabelAudit:
    """A user's test labels are as doubtful as the rest, so they are judged too. Nothing learns from that."""
    splits, files = [data.given], [f"train/{row}" for row in data.rows]
    probabilities = [judge.of_training_images()]
    if dataset.files:
        splits.append(dataset.test)
        files = [*(dataset.files[row] for row in data.rows), *dataset.files[len(dataset.train) :]]
        probabilities.append(judge.of_other_images(dataset.test))
    given, count = np.concatenate([each.labels for each in splits]), len(data.given)
    doubt, suggested, order = verdicts(np.concatenate(probabilities), given)

    names = dataset.classes
    rows = (
        (files[each], names[given[each]], names[suggested[each]], round(float(doubt[each]), 3))
        for each in order
    )
    write_csv(out / LABELS_FILE, ["file", "given", "suggested", "confidence"], rows)
    suspect = suggested != given
    if len(worst := order[: min(_PICTURED, suspect.sum())]):
        images = np.stack(
            [data.given.images[each] if each < count else dataset.test.images[each - count] for each in worst]
        )
        save_file({"images": images}, out / SUSPECT_IMAGES)

    audit, wrong = (
        LabelAudit(audited=len(given), suspects=int(suspect.sum())),
        data.given.labels != data.true_labels,
    )
    if wrong.any():
        found, flagged = int((suspect[:count] & wrong).sum()), int(suspect[:count].sum())
        audit.precision, audit.recall = found / max(1, flagged), found / int(wrong.sum())
        audit.f1 = 2 * found / (flagged + int(wrong.sum()))
    return audit
