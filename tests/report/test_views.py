import numpy as np
from rich.console import Console
from safetensors.numpy import save_file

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
