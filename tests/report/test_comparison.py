import csv
import io
import json
from pathlib import Path

import pytest

from decoct.comparison import ROW_SEPARATOR, cells, parse_comparison
from decoct.errors import SpecError
from decoct.patch import merge
from decoct.planner import make_plan
from decoct.report import Score
from decoct.resources import CellState
from decoct_report.comparison import rows
from decoct_report.formats import render
from tests.engine import BRIEF_EVALUATION, DIVIDEMIX, FLAGS, SMALL, blobs, run, small_spec

ROOT = Path(__file__).parents[2]
FILES = [*sorted(ROOT.glob("examples/comparisons/*.json")), *sorted(ROOT.glob("benchmarks/*.json"))]
HOSTILE = '=1+1|<b>&_\\input{x}%\n"'


def specs(base, **axes):
    return {
        tuple(cell.labels): cell.spec
        for cell in cells(parse_comparison({"base": {"dataset": "digits"} | base, "axes": axes}))
    }


def test_axes_change_only_what_they_name():
    base = {
        "method": {"name": "dm", "steps": 7},
        "rdc": {"mix": 0.5},
        "noise": {"kind": "symmetric", "rate": 0.1},
    }
    noises = [None, {"kind": "human", "variant": "worse"}, {"rate": 0.3}]
    made = specs(base, method=["dm", "dc"], noise=noises, flags=["guard+rdc"], **{"method.real_batch": [5]})
    kept, other = made["dm", "0.3", "guard+rdc", "5"], made["dc", "human worse", "guard+rdc", "5"]
    assert (kept.method.steps, kept.method.real_batch, kept.rdc.mix, kept.noise.rate) == (7, 5, 0.5, 0.3)
    assert (other.method.steps, other.noise.kind, other.guard is not None) == (10_000, "human", True)
    assert made["dc", "none", "guard+rdc", "5"].noise is None


def test_a_flag_on_the_axis_is_off_where_it_is_not_named_and_settings_follow_their_method():
    made = specs(
        {"rdc": {"mix": 0.5}, "guard": True, "method": {"real_batch": 5}},
        **{"method.steps": [7]},
        method=["dm"],
        flags=["none", "rdc"],
    )
    off, on = made.values()
    assert (off.rdc, on.rdc.mix, off.guard is not None) == (None, 0.5, True)
    assert (off.method.name, off.method.steps, off.method.real_batch) == ("dm", 7, 5)
    assert make_plan(specs({"task": "audit"}, seed=[0])[()]).audit


@pytest.mark.parametrize(("effort", "protocol"), [("full", "standard"), ("quick", "short")])
def test_all_rows_get_one_protocol(effort, protocol):
    made = specs({"effort": effort}, method=["dc", "sre2l", "frepo"])
    assert {make_plan(spec).evaluation.protocol for spec in made.values()} == {protocol}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"axes": {"method": ["dm", "dmm"]}}, r"method: unknown name 'dmm'.*\(in dmm\)"),
        ({"axes": {"methods": ["dm"]}}, "did you mean 'method'"),
        ({"axes": {"flags": ["gaurd"]}}, "did you mean 'guard'"),
        ({"axes": {"ipc": []}}, "they make 0 jobs"),
        ({"axes": {"ipc": [1, 1]}}, "a value twice"),
        ({"axes": dict.fromkeys("abcdefgh", [0] * 100)}, "takes 1 to 1000"),
        ({"published": {"2": {"clean": 1}}}, "there is no row '2'"),
        ({"axis": {}}, "did you mean 'axes'"),
    ],
)
def test_a_malformed_comparison_is_refused_with_the_mend(changes, message):
    with pytest.raises(SpecError, match=message):
        cells(parse_comparison({"base": {"dataset": "digits"}, "axes": {"ipc": [1]}} | changes))


@pytest.fixture(scope="module")
def tables():
    report = run(small_spec("dm", evaluation=BRIEF_EVALUATION, attacks=["linf"])).report

    def scoring(*runs, **changes):
        result = report.evaluations[0].model_copy(update={"clean": Score.of(runs), **changes})
        return report.model_copy(update={"evaluations": [result]})

    reports = {"a": scoring(0.5, 0.52), "b": scoring(0.6, 0.62), "c": scoring(0.7, protocol="short")}
    given = {
        "title": HOSTILE,
        "base": {},
        "axes": {HOSTILE: {}, "seed": []},
        "published": {HOSTILE: {"clean": 48.9}},
    }
    states = [
        CellState(labels=[label], job=job, status="succeeded")
        for label, job in [(HOSTILE, "a"), (HOSTILE, "b"), ("other", "c")]
    ]
    states += [
        CellState(labels=[label], job="d", status="failed", error="It diverged")
        for label in ("other", "lost")
    ]
    spec = parse_comparison(given)
    return {kind: render(kind, spec, list(rows(spec, states, reports))) for kind in ("md", "csv", "tex")}


def test_a_row_pools_its_seeds_with_both_spreads(tables):
    first, second, lost = csv.DictReader(io.StringIO(tables["csv"]))
    figures = [
        float(first[f"clean{detail}"]) for detail in ("", ", across sets", ", across students", ", published")
    ]
    assert figures == pytest.approx([56, 50**0.5, 2**0.5, 48.9])
    assert (first["linf, eps"], second["sets"], lost["clean"], lost["notes"]) == (
        "2/255",
        "1",
        "",
        "failed: It diverged",
    )
    assert "| 56.0 ± 7.1 (1.4) | 48.9 |" in tables["md"]


def test_failed_cells_and_other_protocols_are_marked(tables):
    for words in (
        "1 of 2",
        "lost: failed: It diverged",
        "not all their figures are comparable",
        "short",
        "linf, ε 2/255",
    ):
        assert words in tables["md"]


def test_labels_stay_text_in_every_format(tables):
    assert [line[0] for line in csv.reader(io.StringIO(tables["csv"]))][:2] == [f"'{HOSTILE}"] * 2
    assert r'| =1+1\|\<b\>\&\_\\input{x}% " |' in tables["md"]
    assert r'=1+1\textbar{}\textless{}b\textgreater{}\&\_\textbackslash{}input\{x\}\% " &' in tables["tex"]
    assert tables["tex"].isascii()


def shrunk(spec):
    """The same job, for a moment."""
    tiny = {
        "noise": None,
        "evaluation": {"runs": 1, "epochs": 1, "whole_epochs": 1, "networks": [{"width": 4}]},
    }
    tiny |= {
        "train_images": None,
        "attacks": [
            each.model_dump(exclude_unset=True) | {"eps": 1}
            for given in spec.attacks
            for each in given.members()
        ],
    }
    if spec.task == "condense":
        method = {"name": spec.method.name} | SMALL[spec.method.name]
        tiny |= {"ipc": 1, "method": method, "network": {"width": 4}}
        tiny["time_budget_seconds"] = None
    tiny |= {key: small for key, small in (FLAGS | {"relabel": DIVIDEMIX}).items() if getattr(spec, key)}
    merge(given := spec.as_given(), tiny)
    return given


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_a_shipped_comparison_plans_and_its_published_columns_are_measured(file):
    comparison = parse_comparison(json.loads(file.read_bytes()))
    made = cells(comparison)
    assert all(make_plan(cell.spec).evaluation for cell in made)
    report = run(shrunk(made[-1].spec), blobs((8,) * 4)).report
    (row,) = rows(comparison, [CellState(labels=made[-1].labels, job="a", status="succeeded")], {"a": report})
    assert set(comparison.published.get(ROW_SEPARATOR.join(row.labels), ["clean"])) <= set(row.figures)
