import io
import json
import pickle
import struct
from urllib.error import URLError

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
import scipy.io
import torch
import torchvision
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from decoct import DecoctError
from decoct.datasets import BUILT_IN
from decoct.settings.methods.base import Ridge
from decoct.settings.noise import RandomNoise
from decoct_core.data import human
from decoct_core.data.library import Library
from decoct_core.data.noise import corrupt
from decoct_core.data.whitening import fit_preprocess
from tests.engine import blobs, plan_for

LABELS = np.array([3, 0, 9, 1])


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    def refuse(*arguments, **options):
        raise URLError("no network")

    monkeypatch.setattr(human, "urlretrieve", refuse)
    monkeypatch.setattr(torchvision.datasets.utils, "download_url", refuse)
    for reader in ("MNIST", "CIFAR10", "SVHN"):
        monkeypatch.setattr(getattr(torchvision.datasets, reader), "download", refuse)


@pytest.fixture
def library(tmp_path):
    (tmp_path / "data").mkdir()
    return Library(tmp_path / "data", tmp_path / "downloads")


def pictures(name):
    return np.random.default_rng(0).integers(0, 256, (4, *BUILT_IN[name].shape), dtype=np.uint8)


def write_parquet(folder, images, labels=LABELS, columns=("image", "label")):
    def png(image):
        Image.fromarray(image.transpose(1, 2, 0)).save(buffer := io.BytesIO(), "PNG")
        return {"bytes": buffer.getvalue()}

    names = {"info": {"features": {columns[1]: {"names": list("abcdefghij")}}}}
    table = pa.table(
        [list(map(png, images)), labels], names=columns, metadata={"huggingface": json.dumps(names)}
    )
    folder.mkdir(exist_ok=True)
    for split in ("train", "test"):
        pyarrow.parquet.write_table(table, folder / f"{split}.parquet")


def assert_holds(dataset, images):
    for split in (dataset.train, dataset.test):
        assert np.array_equal(split.images, images)
        assert split.labels.tolist() == LABELS.tolist()


@given(st.floats(0, 1), st.integers(2, 12), st.integers(0, 99))
def test_noise_is_exact_nested_and_on_the_same_images(rate, classes, seed):
    labels = np.arange(200) % classes
    symmetric, asymmetric, half = (
        corrupt(labels, classes, RandomNoise(kind=kind, rate=share, seed=seed))
        for kind, share in [("symmetric", rate), ("asymmetric", rate), ("symmetric", rate / 2)]
    )
    wrong = symmetric != labels
    assert wrong.sum() == round(200 * rate)
    assert np.array_equal(asymmetric, (labels + wrong) % classes)
    assert np.array_equal(half[half != labels], symmetric[half != labels])


def test_symmetric_noise_spreads_evenly_over_the_other_classes():
    noisy = corrupt(np.zeros(9000, np.int64), 10, RandomNoise(kind="symmetric", rate=1))
    assert np.bincount(noisy) == pytest.approx([0] + [1000] * 9, rel=0.1)


def test_dividemixs_noise_leaves_some_replaced_labels_right():
    labels = np.arange(10_000) % 10
    symmetric = corrupt(labels, 10, RandomNoise(kind="dividemix-symmetric", rate=0.5))
    assert (symmetric != labels).mean() == pytest.approx(0.45, abs=0.01)
    asymmetric = corrupt(labels, 10, RandomNoise(kind="dividemix-asymmetric", rate=0.4))
    assert (asymmetric != labels).mean() == pytest.approx(0.2, abs=0.01)
    changes = {pair for pair in zip(labels, asymmetric, strict=True) if pair[0] != pair[1]}
    assert changes == {(2, 0), (4, 7), (9, 1), (3, 5), (5, 3)}


def test_whitening_is_the_inverse_root_of_the_covariance_plus_the_ridge():
    dataset = blobs()
    preprocess = fit_preprocess(plan_for({}, dataset).dataset, dataset.train, Ridge(0.1), torch.device("cpu"))
    rows = dataset.train.images.reshape(48, -1) / 255
    root = scipy.linalg.sqrtm(np.cov(rows.T, bias=True) + 0.1 * np.eye(192))
    expected = np.linalg.solve(root, (rows - rows.mean(0)).T).T
    assert preprocess(torch.from_numpy(dataset.train.images) / 255).flatten(1) == pytest.approx(
        expected, abs=1e-4
    )


@pytest.mark.parametrize("columns", [("image", "label"), ("img", "fine_label")])
def test_parquet_reads_the_same_before_and_after_it_is_kept(library, columns):
    write_parquet(library.folder / "cifar10", pictures("cifar10"), columns=columns)
    for _ in range(2):
        assert_holds(dataset := library.load(BUILT_IN["cifar10"]), pictures("cifar10"))
        assert dataset.classes == list("abcdefghij")


def test_replaced_parquet_files_are_read_anew(library):
    for images in (pictures("cifar10"), pictures("cifar10") // 2):
        write_parquet(library.folder / "cifar10", images)
        assert_holds(library.load(BUILT_IN["cifar10"]), images)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"images": pictures("cifar10")[:, :, :30]}, "Row 0 of .* is 30×32, but cifar10 is 32×32"),
        ({"labels": [0, 1, -1, 2]}, "labels that are not whole numbers from 0 to 9"),
        ({"labels": [0, 1, None, 2]}, "labels that are not whole numbers from 0 to 9"),
        ({"columns": ("picture", "label")}, "needs rows with the columns image and label"),
    ],
)
def test_a_faulty_parquet_file_is_refused_with_the_cause(library, fault, message):
    write_parquet(library.folder / "cifar10", **{"images": pictures("cifar10")} | fault)
    with pytest.raises(DecoctError, match=message):
        library.load(BUILT_IN["cifar10"])


@pytest.mark.parametrize(("name", "folder"), [("mnist", "MNIST"), ("fashion-mnist", "FashionMNIST")])
def test_idx_files_are_read(library, name, folder):
    (raw := library.folder / folder / "raw").mkdir(parents=True)
    for split in ("train", "t10k"):
        header = struct.pack(">4I", 2051, 4, 28, 28)
        (raw / f"{split}-images-idx3-ubyte").write_bytes(header + pictures(name).tobytes())
        (raw / f"{split}-labels-idx1-ubyte").write_bytes(struct.pack(">2I", 2049, 4) + bytes(LABELS.tolist()))
    assert_holds(library.load(BUILT_IN[name]), pictures(name))


def test_svhn_is_read_with_its_label_ten_as_the_digit_zero(library, monkeypatch):
    monkeypatch.setattr(torchvision.datasets.svhn, "check_integrity", lambda *_: True)
    content = {"X": pictures("svhn").transpose(2, 3, 1, 0), "y": np.where(LABELS, LABELS, 10)[:, None]}
    for split in ("train", "test"):
        scipy.io.savemat(library.folder / f"{split}_32x32.mat", content)
    assert_holds(library.load(BUILT_IN["svhn"]), pictures("svhn"))


def test_cifars_python_release_is_read(library, monkeypatch):
    monkeypatch.setattr(torchvision.datasets.cifar, "check_integrity", lambda *_: True)
    (folder := library.folder / "cifar-100-python").mkdir()
    split = {"data": pictures("cifar100").reshape(4, -1), "fine_labels": LABELS.tolist()}
    for name, content in {"train": split, "test": split, "meta": {"fine_label_names": ["apple"]}}.items():
        (folder / name).write_bytes(pickle.dumps(content))
    assert_holds(library.load(BUILT_IN["cifar100"]), pictures("cifar100"))


def write_jpeg(file, picture):
    file.parent.mkdir(parents=True, exist_ok=True)
    picture.save(file, "JPEG", quality=100)


def test_imagenette_is_scaled_and_cropped_as_torchvision_does(library):
    photograph = Image.radial_gradient("L").resize((427, 320))  # some of its photographs are grey
    for split, synset in [("train", "n03888257"), ("train", "n01440764"), ("val", "n02102040")]:
        write_jpeg(library.folder / "imagenette2-320" / split / synset / "a.JPEG", photograph)
    (library.folder / "imagenette2-320/val/n02102040/._a.JPEG").write_text("macOS")
    dataset = library.load(BUILT_IN["imagenette"])
    assert [dataset.classes[each] for each in dataset.train.labels] == ["tench", "parachute"]
    assert dataset.test.labels.tolist() == [1]
    expected = torchvision.transforms.CenterCrop(224)(torchvision.transforms.Resize(256)(photograph))
    assert np.abs(dataset.test.images[0] - np.asarray(expected, float)).mean() < 1


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_tiny_imagenet_is_read_with_its_validation_labels(library, newline):
    folder, synsets = library.folder / "tiny-imagenet-200", [f"n{number:08}" for number in range(200)]
    write_jpeg(folder / "train/n00000007/images/n00000007_0.JPEG", Image.new("RGB", (64, 64), "white"))
    write_jpeg(folder / "val/images/val_0.JPEG", Image.new("L", (64, 64)))
    (folder / "wnids.txt").write_text("\n".join(reversed(synsets)), newline=newline)
    (folder / "words.txt").write_text(
        "".join(f"{each}\t{each[-3:]}, alias\n" for each in synsets), newline=newline
    )
    (folder / "val/val_annotations.txt").write_text("val_0.JPEG\tn00000123\t0\t0\t63\t63\n", newline=newline)
    dataset = library.load(BUILT_IN["tiny-imagenet"])
    assert (dataset.classes[dataset.train.labels[0]], dataset.train.images.min()) == ("007", 255)
    assert (dataset.classes[dataset.test.labels[0]], dataset.test.images.max()) == ("123", 0)
    (folder / "val/images/val_0.JPEG").write_text("cut off")
    with pytest.raises(DecoctError, match=r"val_0\.JPEG is not a readable image"):
        library.load(BUILT_IN["tiny-imagenet"])


def test_missing_data_says_which_file_to_put_where(library):
    with pytest.raises(DecoctError, match=r"Put train\.parquet and test\.parquet into DECOCT_DATA/svhn"):
        library.load(BUILT_IN["svhn"])
    with pytest.raises(DecoctError, match=r"unpack https://.*/tiny-imagenet-200\.zip into DECOCT_DATA"):
        library.load(BUILT_IN["tiny-imagenet"])
    with pytest.raises(DecoctError, match=r"CIFAR-10_human\.pt into DECOCT_DATA/cifar10"):
        library.human_labels(BUILT_IN["cifar10"], "worse", LABELS)


def test_human_labels_in_another_row_order_are_refused(library):
    torch.save(
        {"clean_label": LABELS, "noisy_label": LABELS[::-1].copy()}, library.folder / "CIFAR-100_human.pt"
    )
    assert library.human_labels(BUILT_IN["cifar100"], "noisy", LABELS).tolist() == [1, 9, 0, 3]
    with pytest.raises(DecoctError, match="the rows are in another order"):
        library.human_labels(BUILT_IN["cifar100"], "noisy", np.roll(LABELS, 1))


def test_a_label_file_runs_no_code(library, tmp_path):
    class Payload:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    torch.save({"clean_label": Payload()}, library.folder / "CIFAR-10_human.pt")
    with pytest.raises(DecoctError, match="is not the published file"):
        library.human_labels(BUILT_IN["cifar10"], "worse", LABELS)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["digits", "mnist", "cifar10", "cifar100"])
def test_the_real_data_is_what_planning_assumes(name, real_data, tmp_path):
    info, library = BUILT_IN[name], Library(real_data, tmp_path)
    dataset = library.load(info)
    assert dataset.train.images.shape == (info.train, *info.shape)
    assert (len(dataset.test), len(dataset.classes)) == (info.test, info.classes)
    assert dataset.train.images.mean((0, 2, 3)) / 255 == pytest.approx(info.mean, abs=0.005)
    if name == "cifar10":
        for variant, published in {"worse": 0.4021, "aggregate": 0.0901, "random1": 0.1723}.items():
            wrong = library.human_labels(info, variant, dataset.train.labels) != dataset.train.labels
            assert wrong.mean() == pytest.approx(published, abs=1e-4)
