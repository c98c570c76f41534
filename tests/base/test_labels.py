import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bittern.analysis.annotations import gather
from bittern.analysis.companion.importing import import_annotations
from bittern.base import labels
from bittern.base.store import Store
from bittern.errors import BitternError
from bittern.records import Recording
from tests.rigs import shared
from tools.filling import add_files, send

NORTH = Recording("a" * 16, "N1", 8000, 1, 480_000, path="north/0600.wav")
SOUTH = Recording("b" * 16, "S1", 8000, 1, 480_000, path="south/0600.wav")


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path, create=True) as opened:
        send(opened, [NORTH, SOUTH])
        yield opened


def add(store, name, *, heard=True, present=True):
    label = labels.label_span(NORTH, 1, 2, name, present=present)
    return labels.add_labels(store, [label], 0, heard=heard, source="test")


def bittern(store, *words):
    command = [sys.executable, "-m", "bittern", "labels", *words, "--data", store.data]
    return subprocess.run(command, capture_output=True, text=True)


def test_heard_spread_and_negative_are_kept_apart_and_can_be_undone(store):
    name = "owl'); DROP TABLE labels; --"
    add(store, name)
    spread = add(store, name, heard=False)
    revision = labels.revision(store, heard=True)
    add(store, name, present=False)
    assert labels.label_counts(store) == {name: {"heard": 0, "spread": 1, "negative": 1}}
    assert labels.revision(store, heard=True) != revision
    labels.undo(store)
    labels.undo(store, spread)
    assert labels.revision(store, heard=True) == revision
    assert labels.labels_on(store, [NORTH.id], heard=True) == [
        labels.Label(NORTH.id, 8000, 24000, name)
    ]
    assert labels.labels_on(store, [NORTH.id], heard=False) == []
    for absent in (spread, 10**30):
        with pytest.raises(BitternError, match="no labelling"):
            labels.undo(store, absent)


def test_a_labelling_with_an_unknown_recording_stores_nothing(store):
    spans = [labels.label_span(NORTH, 0, 1, "owl"), labels.Label("c" * 16, 0, 1, "owl")]
    with pytest.raises(BitternError, match="no recording"):
        labels.add_labels(store, spans, 0, heard=True, source="test")
    assert labels.labellings(store) == []


@given(st.floats(), st.floats(), st.text(st.characters(), max_size=300))
def test_any_span_is_fit_to_store_or_refused(offset, seconds, text):
    try:
        label = labels.label_span(NORTH, offset, seconds, text)
    except BitternError:
        return
    assert 0 <= label.start < label.stop < 2**63
    assert label.label.encode().decode() == label.label.strip()


def test_files_of_one_name_are_told_apart_by_folder_or_recorder(store, tmp_path):
    table = tmp_path / "calls.csv"
    table.write_text(
        "file,aru,start,end,label\nD:\\south\\0600.WAV,,1,2,fox\n0600.wav,N1,1,2,owl\n"
    )
    import_annotations(store, gather([table]), 0)
    found = labels.labels_on(store, [NORTH.id, SOUTH.id], heard=True)
    assert [(n.recording, n.label) for n in found] == [(SOUTH.id, "fox"), (NORTH.id, "owl")]
    table.write_text("file,start,end,label\n0600.wav,1,2,fox\n")
    with pytest.raises(BitternError, match=r"could be north/0600\.wav from N1 or south"):
        import_annotations(store, gather([table]), 0)


def test_a_corrected_table_replaces_its_earlier_import(store, tmp_path):
    table = tmp_path / "calls.csv"
    for name, partial in (("owl", False), ("fox", True)):
        table.write_text(f"file,start,end,label\nnorth/0600.wav,1,2,{name}\n")
        import_annotations(store, gather([table]), 0, partial=partial)
        assert list(labels.label_counts(store)) == [name]
        assert labels.annotated_recordings(store) == [NORTH.id] * (not partial)


def test_the_command_imports_real_tables_lists_and_undoes(store):
    folders = [shared(f"corpus/recordings/{name}") for name in ("powdermill", "spinetail")]
    assert "not in the store" in bittern(store, "import", folders[0]).stderr
    add_files(store, [path for folder in folders for path in folder.glob("*.wav")], "logmel")
    assert bittern(store, "import", *folders).stdout.splitlines() == [
        "Imported 27 labels on 2 recordings.",
        "Left out 270 rows past the end of the audio.",
    ]
    assert bittern(store, "undo").returncode == 0
    listed = json.loads(bittern(store, "list", "--json").stdout)["labels"]
    heard = {name: counts["heard"] for name, counts in listed.items()}
    assert heard == {"WOTH": 3, "NOCA": 2, "EATO": 2, "BCCH": 2}
