import re
from urllib.request import urlopen
from zipfile import ZipFile

import numpy as np
import pytest
from PIL import Image
from rich.console import Console
from safetensors.numpy import save_file
from torchvision.datasets import ImageFolder

from decoct_report.files import write_files
from decoct_report.image_folder import write_image_folder
from decoct_report.preview import draw_preview
from decoct_report.table import result_table
from tests.engine import BRIEF_EVALUATION, blobs, run, small_spec


def test_the_preview_has_a_row_for_each_class_and_clips_its_pixels(tmp_path):
    images = np.array([-3, 0.5, 7], np.float32).reshape(3, 1, 1, 1) * np.ones((1, 1, 8, 8), np.float32)
    save_file({"images": images, "labels": np.array([4, 0, 4])}, tmp_path / "set")
    sheet = draw_preview(tmp_path / "set")
    assert sheet.size == (2 * 66 + 2, 2 * 66 + 2)
    assert [sheet.getpixel(point)[0] for point in [(30, 30), (30, 96), (96, 96)]] == [128, 0, 255]


def test_the_table_gives_the_radius_marks_a_preview_and_keeps_names_as_text():
    dataset = blobs((16, 16, 1))
    dataset.classes[2] = "[bold]rare[/bold]"
    report = run(
        small_spec("dm", "guard", evaluation=BRIEF_EVALUATION, attacks=["linf"], effort="quick"), dataset
    ).report
    console = Console(width=120, record=True)
    console.print(result_table([report]))
    text = console.export_text()
    for expected in ("dm + GUARD", "ε = 2/255", f"{100 * report.evaluations[0].clean.mean:.1f} ±", "preview"):
        assert expected in text
    assert "[bold]rare[/bold]" in text


def test_the_pages_load_nothing_keep_names_as_text_and_only_the_audit_shows_real_images(tmp_path):
    dataset = blobs((16, 16, 1))
    dataset.classes[2] = '<script>alert("rare")</script>'
    evaluation = BRIEF_EVALUATION | {
        "ranking": True,
        "whole_epochs": 1,
        "eps_curve": True,
        "curvature": {"spectrum_images": 1},
    }
    spec = small_spec("dc", "rdc", evaluation=evaluation, attacks=["linf", "fgsm", "cw"])
    files = write_files(report := run(spec, dataset, out=tmp_path).report, tmp_path)
    assert [file.name for file in files] == [
        "condensed.safetensors",
        "preview.png",
        "report.html",
        "audit.html",
        "labels.csv",
        "report.json",
    ]

    real = {image.transpose(1, 2, 0).tobytes() for image in dataset.train.images}
    for name, real_pictures, plots in [("report.html", 0, 5), ("audit.html", 6 + report.labels.suspects, 0)]:
        page = (tmp_path / name).read_text()
        assert "&lt;script&gt;" in page
        assert "<script" not in page
        assert page.count("<svg") == plots
        links = re.findall(r'(?:src|href)="([^#][^"]*)"', page)
        pictures = [Image.open(urlopen(link)).tobytes() for link in links if link.startswith("data:")]
        assert (len(pictures), sum(each in real for each in pictures)) == (len(links), real_pictures)


@pytest.mark.parametrize(
    ("method", "words"),
    [
        ("auto", []),
        ("dc", ["are clipped"]),
        ("frepo", ["are clipped", "its soft labels and whitened inputs"]),
    ],
)
def test_exported_pictures_keep_their_labels_and_say_what_they_lose(method, words, tmp_path):
    dataset = blobs(shape=(3, 12, 16))
    dataset.classes[:] = ["zebra", "../up", "CON"]
    condensed = run(small_spec(method, settings={"start": "noise"}), dataset, out=tmp_path).condensed
    warnings = write_image_folder(tmp_path / "condensed.safetensors", tmp_path / "set.zip")
    assert [word in warning for word, warning in zip(words, warnings, strict=True)] == [True] * len(words)
    ZipFile(tmp_path / "set.zip").extractall(tmp_path / "set")
    pictures = ImageFolder(tmp_path / "set")
    assert (pictures.classes, pictures.targets) == (
        ["0-zebra", "1-___up", "2-CON"],
        condensed.labels.tolist(),
    )
    assert (
        np.abs(
            np.asarray(pictures[0][0]).transpose(2, 0, 1) - 255 * condensed.images[0].clamp(0, 1).numpy()
        ).max()
        <= 0.501
    )
