"""What a set carries for its students: learnt step sizes, soft labels and a teacher."""

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from decoct import DecoctError
from decoct.settings.recipes import varied
from decoct_core.evaluation.student import Course, Student
from decoct_core.methods.unroll import Unrolled
from decoct_core.randomness import Stream
from decoct_core.teacher import load_teacher
from decoct_core.training import TensorExamples
from tests.engine import assemble, blobs, run, small_spec


def student_of(outcome, network, teacher=None, **changes):
    condensed = outcome.condensed
    examples = TensorExamples(condensed.preprocess(condensed.images), condensed.labels)
    recipe = varied(condensed.metadata.recipe, **changes)
    return Student(
        network, recipe, Course(examples, condensed.preprocess, condensed.step_sizes, teacher), Stream(0)
    )


def test_a_student_of_dd_replays_the_steps_that_were_learnt():
    spec, dataset = small_spec("dd", settings={"step_size": 0.05}), blobs((16, 0, 16, 16))
    assembly = assemble(spec, dataset)
    method, network = assembly.method(), assembly.blueprint.build(Stream(3))
    for index in range(method.steps):
        method.step(index)
    unrolled = Unrolled(network, network.vector(), method.lesson, 4, method.replay)
    student_of(run(spec, dataset), network).turn(0)
    assert_close(network.vector(), unrolled.end)


def test_mtts_students_use_its_learnt_step_size():
    condensed = run(small_spec("mtt")).condensed
    assert condensed.metadata.recipe.rate == condensed.step_sizes.item() != pytest.approx(0.01)


@pytest.mark.parametrize("step_size", [0.001, 0.1])
def test_mtts_step_size_stays_positive_under_a_huge_rate(step_size):
    outcome = run(small_spec("mtt", settings={"step_size": step_size, "step_size_rate": 1e9, "steps": 8}))
    assert step_size / 2**8 <= outcome.stored["step_sizes"].item() < 1


def test_datm_changes_nothing_in_a_step_whose_loss_is_too_high():
    skipped, untouched = (
        run(small_spec("datm", settings=each)) for each in ({"skip_above": 1e-9}, {"steps": 0})
    )
    assert_close(skipped.stored, untouched.stored, rtol=0, atol=0)


@pytest.mark.parametrize("method", ["datm", "frepo"])
def test_learnt_labels_are_saved_and_only_the_native_protocol_uses_them(method):
    def outcome(protocol, **settings):
        evaluation = {"runs": 1, "epochs": 2, "protocol": protocol, "baseline": False}
        return run(small_spec(method, settings=settings, evaluation=evaluation))

    learnt, start = outcome("native"), outcome("standard", steps=0)
    assert learnt.stored["soft_labels"].shape == (6, 3)
    assert not torch.allclose(learnt.stored["soft_labels"], start.stored["soft_labels"])
    assert [each.report.evaluations[0].recipe.labels for each in (learnt, start)] == ["soft", "hard"]


def test_every_view_gets_its_own_label_from_the_teacher():
    spec = small_spec("sre2l", ipc=7)
    outcome, network = run(spec), assemble(spec).blueprint.build(Stream(0))
    student = student_of(outcome, network, outcome.teacher, batch=8, teacher_statistics="running")
    views = [student.views(index) for index in range(6)]
    assert [len(labels) for _, labels in views] == [8, 8, 5] * 2
    for inputs, labels in views:
        assert_close(labels, torch.cat([outcome.teacher(each[None]) for each in inputs]))
    inputs, labels = views[0]
    plain = F.kl_div((network(inputs) / 30).log_softmax(1), (labels / 30).softmax(1), reduction="batchmean")
    assert_close(sum(student.losses(inputs, labels)), plain)


def test_the_saved_teacher_is_the_one_that_the_images_were_recovered_from():
    inputs, spec = torch.rand(2, 3, 8, 8), small_spec("sre2l")
    assert_close(run(spec).teacher(inputs), assemble(spec).method().teacher(inputs))


def test_a_missing_teacher_is_named(tmp_path):
    with pytest.raises(DecoctError, match=r"teacher\.safetensors is missing"):
        load_teacher(tmp_path)
