"""A user's own images, through a service and through `decoct run`."""

import csv
import zipfile

import numpy as np
import pytest
import torch
from torch.utils.data import TensorDataset
from torchvision.datasets import ImageFolder

from benchmarks.servers import eventually
from decoct import DecoctError, ServiceError, load
from tests.services import TINY, decoct
from tests.uploads import CLASSES, IMAGES, LABELS, class_folders, imported, written, zipped

SORTING = TINY | {"rdc": {"epochs": 2, "batch": 8}}


@pytest.fixture
def photos(tmp_path):
    return written(class_folders() | {"cat/broken.jpg": b"x"}, tmp_path / "My photos")


def test_folders_arrays_and_torch_datasets_become_one_data_set(embedded, photos):
    tensors = TensorDataset(torch.from_numpy(IMAGES).permute(0, 3, 1, 2) / 255, torch.from_numpy(LABELS))
    sources = [
        (photos,),
        (IMAGES, LABELS),
        (tensors,),
        (ImageFolder(photos, is_valid_file=lambda name: "img" in name),),
    ]
    added = [
        embedded.client.add_dataset(*each, name="same", classes=None if number == 3 else CLASSES)
        for number, each in enumerate(sources)
    ]
    assert [each.name for each in added] == ["same@1", "same@2", "same@3", "same@4"]
    assert {each.wait(60, progress=False).state.digest for each in added} == {
        imported(class_folders())[0].digest
    }
    assert [job for job in embedded.client.jobs() if job.id == added[0].state.id] == []


def test_an_import_does_not_wait_behind_a_job(embedded, photos):
    job = embedded.client.submit(TINY, method={"name": "dm", "steps": 10**6})
    eventually(lambda: job.refresh().status == "running")
    assert (
        embedded.client.add_dataset(photos, name="meanwhile")
        .wait(60, progress=False)
        .report["left_out_count"]
        == 1
    )
    assert job.refresh().status == "running"
    job.cancel()


@pytest.mark.parametrize("service", ["embedded", "lab"])
def test_from_an_upload_to_corrected_labels_and_back_to_nothing(service, photos, tmp_path, request):
    running = request.getfixturevalue(service)
    client, home = running.client, running.home
    if service == "lab":
        running.start_worker()
    first = client.add_dataset(photos, flip=False).wait(60, progress=False)
    assert [file.stat().st_size > 0 for file in first.download(tmp_path)] == [True, True]

    job = client.submit(SORTING, dataset="My-photos").wait(90, progress=False)
    job.download(tmp_path / "out")
    assert (job.state.plan["dataset"]["digest"], job.state.plan["recipe"]["flip"]) == (
        first.state.digest,
        False,
    )
    assert "as doubtful as the rest" in job.report["warnings"][0]
    assert (job.report["dataset"]["wrong_labels"], job.report["rdc"][0]["golden_accuracy"]) == (None, None)
    assert not load(tmp_path / "out").metadata.contains_real_images
    with (tmp_path / "out/labels.csv").open(encoding="utf-8") as table:
        assert {(row["file"], row["given"]) for row in csv.DictReader(table)} == {
            (name, name.split("/")[0]) for name in class_folders()
        }
    job.export(tmp_path / "images.zip")
    assert sum(name.endswith(".png") for name in zipfile.ZipFile(tmp_path / "images.zip").namelist()) == 6

    with pytest.raises(DecoctError, match="no class 'dog'"):
        client.correct_dataset("My-photos", {"cat/img0.png": "dog"}).wait(60, progress=False)
    client.delete_dataset("My-photos@2")
    second = client.correct_dataset("My-photos", {"cat/img0.png": "猫"}).wait(60, progress=False)
    assert (second.name, second.report["images_digest"]) == ("My-photos@3", first.report["images_digest"])
    assert (
        client.plan(dataset="My-photos")["plan"]["dataset"]["digest"]
        == second.state.digest
        != first.state.digest
    )

    cached = running.store.objects.store.list(f"cache/{first.state.id}").collect
    assert cached()
    first.delete()
    assert not cached()
    audit = client.submit(task="audit", dataset="My-photos", audit={"epochs": 2}, network={"width": 4}).wait(
        90, progress=False
    )
    assert [each.name for each in audit.state.artifacts] == [
        "report.html",
        "audit.html",
        "labels.csv",
        "report.json",
    ]
    client.delete_dataset("My-photos")
    assert second.name not in [each.name for each in client.datasets()]
    eventually(lambda: not list(home.glob(f"data/imported/{second.state.id}")))


def test_a_data_set_that_a_job_uses_is_not_deleted(embedded, photos):
    dataset = embedded.client.add_dataset(photos, name="busy").wait(60, progress=False)
    job = embedded.client.submit(TINY, dataset="busy", method={"name": "dm", "steps": 10**6})
    with pytest.raises(ServiceError, match=f"Job {job.id} uses busy@1; cancel it first"):
        dataset.delete()
    job.cancel()


def test_a_failed_import_says_why_wherever_it_is_named(embedded, tmp_path):
    dataset = embedded.client.add_dataset(written(zipped(class_folders())[:-30], tmp_path / "cut.zip"))
    with pytest.raises(DecoctError, match="cut is damaged or cut short"):
        dataset.wait(60, progress=False)
    with pytest.raises(ServiceError, match="dataset: cut@1 failed to import"):
        embedded.client.submit(dataset="cut")
    with pytest.raises(ServiceError, match="its versions are 1"):
        embedded.client.submit(dataset="cut@7")


@pytest.mark.parametrize(
    "query",
    [{"name": "mnist"}, {"name": "a/b"}, {"name": "a@1"}, {"name": "a\0"}, {"name": "a", "size": 4}, {}],
)
def test_a_bad_name_or_size_is_refused(embedded, query):
    assert embedded.http.post("/datasets", params=query, content=b"x").status_code == 422


def test_a_repeated_upload_makes_one_version(embedded):
    options = {
        "params": {"name": "once"},
        "content": zipped(class_folders()),
        "headers": {"Idempotency-Key": "upload"},
    }
    assert [embedded.http.post("/datasets", **options).json()["version"] for _ in range(2)] == [1, 1]


def test_one_command_condenses_a_folder_and_another_exports_it(photos, tmp_path, home):
    small = [
        "--set",
        "method.steps=3",
        "--set",
        "evaluation.epochs=2",
        "--set",
        "evaluation.runs=1",
        "--ipc",
        2,
    ]
    command = [
        "run",
        "--dataset",
        photos,
        "--rdc",
        "--no-colour",
        "--effort",
        "quick",
        "--out",
        tmp_path / "result",
        *small,
    ]
    result = decoct(*command)
    assert result.returncode == 0, result.stderr
    assert "cat/broken.jpg: not an image" in result.stderr
    assert "labels look wrong" in result.stdout
    assert decoct(*command).stdout == result.stdout
    mine = written({"labels.csv": "mine"}, tmp_path / "mine")
    assert "is not a job's" in decoct(*command, "--out", mine, "--overwrite").stderr

    assert decoct("export", tmp_path / "result", "--out", tmp_path / "set.zip").returncode == 0
    zipfile.ZipFile(tmp_path / "set.zip").extractall(tmp_path / "pictures")
    condensed, pictures = load(tmp_path / "result"), ImageFolder(tmp_path / "pictures")
    assert (pictures.classes, pictures.targets) == (condensed.classes, condensed.labels.tolist())
    assert not condensed.metadata.recipe.colour
    pixels = np.stack([np.asarray(picture) for picture, _ in pictures]).transpose(0, 3, 1, 2)
    assert np.abs(pixels - 255 * condensed.images.numpy()).max() <= 0.501


def test_the_commands_add_show_and_delete_a_data_set(embedded, photos, monkeypatch):
    monkeypatch.setenv("DECOCT_HOME", str(embedded.home))
    added = decoct("datasets", "add", photos, "--name", "typed", "--size", 8)
    assert "typed@1: 18 colour images of 8×8, in 3 classes" in added.stdout
    assert "typed@1  ready      15 + 3 images, 3 classes" in decoct("datasets").stdout
    assert decoct("datasets", "delete", "typed").returncode == 0
    assert "unknown data set 'typed'" in decoct("datasets", "show", "typed").stderr
