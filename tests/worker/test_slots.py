import pytest

from decoct_worker.slots import slots


@pytest.mark.parametrize(
    ("visible", "expected"), [("", [""]), ("-1", ["-1"]), ("2", ["2"]), ("0, 3", ["0", "3"])]
)
def test_each_visible_gpu_is_a_slot_and_without_one_the_cpu_is(visible, expected, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert [each.environment["CUDA_VISIBLE_DEVICES"] for each in slots()] == expected


def test_without_a_list_the_driver_is_asked(tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho GPU-a\necho GPU-b\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    assert [each.environment["CUDA_VISIBLE_DEVICES"] for each in slots()] == [
        "GPU-a",
        "GPU-b",
    ]
