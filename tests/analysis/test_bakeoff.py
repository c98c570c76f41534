"""The whole command, in this process, since UMAP compiles afresh in each."""

import argparse
import csv
import json
import shutil

import numpy as np
import pytest
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold, cross_val_predict

from bittern.cli import bakeoff
from bittern.errors import BitternError
from tests.analysis.scenes import write_scenes
from tests.rigs import shared
from tools.standins import model_file


def bake(out, *words):
    bakeoff.add_arguments(parser := argparse.ArgumentParser())
    assert bakeoff.run(parser.parse_args([*map(str, words), "--out", str(out), "--threads=1"])) == 0
    results = json.loads((out / "results.json").read_text())
    return results, {cell["name"]: cell for cell in results["cells"]}


def birdnet():
    return "--encoder", "birdnet", "--model", model_file("birdnet")


def test_birdnet_on_esc10_reaches_the_known_figures_and_agrees_with_scikit_learn(tmp_path):
    results, cells = bake(tmp_path, shared("corpus/clips/esc10/labels.csv"), *birdnet())
    cell = cells.pop("birdnet · mean+std")
    assert cell["probe_accuracy"] >= 0.93
    assert cell["v_measure"] >= 0.72
    assert not any(other["applicable"] for other in cells.values())

    vectors, clusters = (
        np.load(tmp_path / "vectors.npz")[cell["name"]],
        np.array(cell["assignments"]),
    )
    labels, groups = (
        np.array([clip[key] for clip in results["clips"]]) for key in ("label", "group")
    )
    model = LogisticRegression(max_iter=2000, class_weight="balanced")
    folds = list(StratifiedKFold(5, shuffle=True, random_state=42).split(vectors, labels))
    guesses = cross_val_predict(model, vectors, labels, cv=folds)
    by_group = StratifiedGroupKFold(5, shuffle=True, random_state=42)
    unseen = cross_val_predict(model, vectors, labels, groups=groups, cv=by_group)
    kept = clusters >= 0
    expected = {
        "probe_accuracy": metrics.accuracy_score(labels, guesses),
        "balanced_accuracy": metrics.balanced_accuracy_score(labels, guesses),
        "majority_baseline": 40 / 278,
        "v_measure": metrics.v_measure_score(labels, clusters),
        "silhouette": metrics.silhouette_score(vectors[kept], clusters[kept], metric="cosine"),
    }
    assert {key: cell[key] for key in expected} == pytest.approx(expected)
    assert cell["held_out"]["accuracy"] == pytest.approx(metrics.accuracy_score(labels, unseen))
    per_fold = [
        metrics.precision_recall_fscore_support(labels[t], guesses[t])[:3] for _, t in folds
    ]
    stated = [
        [one[key] for one in cell["probe"]["classes"]] for key in ("precision", "recall", "f1")
    ]
    assert np.allclose(stated, np.mean(per_fold, axis=0))


def test_default_dbs_keeps_clips_that_fail_a_gate_and_does_not_cluster_by_it(tmp_path):
    table = write_scenes(tmp_path, per_label=20)
    options = table, *birdnet(), "--pool=mean+std", "--dbs=on"
    results, cells = bake(tmp_path / "out", *options)
    planted = sorted(csv.DictReader(table.read_text().splitlines()), key=lambda r: r["source_file"])
    gates = [clip["gate"] for clip in results["clips"]]
    assert gates == [row["gate"] for row in planted]
    assert (gates.count("passed"), len(set(gates)), results["held_out_by"]) == (40, 5, "ARU")
    (cell,) = cells.values()
    assert cell["n"] >= 0.9 * 60
    assert cell["ami"]["gate"] < 0.1
    clips = [results["clips"][number] for number in cell["clips"]]
    controls = {
        "aru": [clip["aru"] for clip in clips],
        "hour": [clip["time"][11:13] for clip in clips],
        "windows": [clip["end"] - clip["start"] > 3.0001 for clip in clips],
        "gate": [clip["gate"] == "passed" for clip in clips],
    }
    for name, values in controls.items():
        direct = metrics.adjusted_mutual_info_score(values, cell["assignments"])
        assert cell["ami"][name] == pytest.approx(direct)

    results, cells = bake(tmp_path / "out", *options, "--protocol=report")
    assert [clip["background"] is not None for clip in results["clips"]] == [
        gate == "passed" for gate in gates
    ]
    assert cells[cell["name"]]["ami"]["subtracted"] > cell["ami"]["gate"]
    assert results["encoders"][0]["computed_windows"] == 0


def test_a_few_clips_in_oddly_named_folders_give_a_safe_self_contained_report(tmp_path):
    for label, name in (
        ("<script>wolf", "sounds_wolf_howl.flac"),
        ("fox", "Sound Library - Red Fox.mp3"),
    ):
        (tmp_path / "in" / label).mkdir(parents=True)
        shutil.copy(shared(f"corpus/canids/{name}"), tmp_path / "in" / label)
    results, cells = bake(tmp_path / "out", tmp_path / "in", "--encoder=logmel", "--centre=both")
    assert [clip["aru"] for clip in results["clips"]] == [None, None]
    assert [name for name, cell in cells.items() if cell["applicable"]] == ["logmel · mean+std"]
    page = (tmp_path / "out/report.html").read_text()
    assert "&lt;script&gt;wolf" in page
    assert "It needs two classes with five clips each." in page
    assert not any(outside in page for outside in ("<script", "<link", "src=", "url("))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--encoder=logmel"], "no annotation can be used.*audio not found"),
        (["--encoder=logmel", "--audio=nowhere"], "not a folder"),
        (["--encoder=logmel", "--encoder=brdnet"], "did you mean 'birdnet'"),
        (["--encoder=logmel", "--encoder=aves", "--model=x.onnx"], "NAME=FILE"),
        (["--encoder=logmel", "--encoder=aves", "--model=aves=x.onnx"], "x.onnx does not exist"),
        (["--encoder=logmel", "--species"], "need --encoder perch"),
        (["--hop=nan"], "--hop must be"),
    ],
)
def test_mistakes_are_named_before_any_work(tmp_path, words, cause):
    with pytest.raises(BitternError, match=cause):
        bake(tmp_path, shared("corpus/tables_only"), *words)
