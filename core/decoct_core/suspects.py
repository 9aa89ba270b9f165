"""`labels.csv`, and the pictures of the most doubted labels."""

from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from decoct.plan import BasePlan
from decoct.report import LABELS_FILE, SUSPECT_IMAGES, LabelAudit
from decoct.spreadsheet import write_csv
from decoct_core.data.dataset import Dataset
from decoct_core.data.selection import Selection
from decoct_core.robust.audit import Judge, verdicts

_PICTURED = 200


def write_suspects(judge: Judge, plan: BasePlan, dataset: Dataset, data: Selection, out: Path) -> LabelAudit:
    """Test images that an import held out are as doubtful as the rest, so they are judged too."""
    splits, probabilities = [data.given], [judge.of_training_images()]
    files = [dataset.files[row] if dataset.files else f"train/{row}" for row in data.rows]
    if dataset.files and plan.dataset.test_held_out:
        splits.append(dataset.test)
        files += dataset.files[len(dataset.train) :]
        probabilities.append(judge.of_other_images(dataset.test))
    given, count = np.concatenate([each.labels for each in splits]), len(data.given)
    doubt, suggested, order = verdicts(np.concatenate(probabilities), given, trained=count)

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
