import io
import json
from datetime import datetime

import numpy as np
import pytest
from msgspec.structs import replace

from bittern.analysis.companion.evaluation import held_out_groups
from bittern.base.deployments import read_deployments, set_deployments, write_deployments
from bittern.base.intake import take_in
from bittern.base.placement import Deployment
from bittern.base.store import Store
from bittern.base.tracks import Selection
from bittern.errors import BitternError
from tests.link.parcels import RECORDING, SPACE, shipment, windows
from tools import harness

CLEAN = """recorder,site,latitude,longitude,zone,clock_offset,start,end
S4A03895,Ridge,44.5,-110.25,America/Denver,0,2026-03-01,2026-03-14
S4A03895,=Marsh,44.75,-110.5,America/Denver,-90,2026-03-15,
"""


def table(tmp_path, text):
    (tmp_path / "table.csv").write_text(text)
    return tmp_path / "table.csv"


def test_a_table_moves_what_is_stored_and_what_comes_later(field, tmp_path):
    for day in ("0305", "0314", "0315"):
        harness.write_recording(field.cards / f"S4A03895_2026{day}_220000.wav", 5, seed=int(day))
    field.run()
    harness.bittern("deployments", table(tmp_path, CLEAN), "--data", field.base_data)
    harness.write_recording(field.cards / "S4A03895_20260401_220000.wav", 5)
    field.run()
    assert field.windows_made() == 4
    harness.bittern("export", "--data", field.base_data, "--out", tmp_path / "out.npz")
    starts = "03-05T22:00-07", "03-14T22:00-06", "03-15T21:58:30-06", "04-01T21:58:30-06"
    with np.load(tmp_path / "out.npz") as out:
        assert out["site"].tolist() == ["Ridge", "Ridge", "=Marsh", "=Marsh"]
        assert out["time"].tolist() == [
            datetime.fromisoformat(f"2026-{s}").timestamp() for s in starts
        ]
    hours = json.loads(
        harness.bittern("effort", "--data", field.base_data, "--aru", "ridge", "--json").stdout
    )
    assert [hour["seconds"] for hour in hours] == [{"analysed": 5, "no audio": 3595}] * 2
    assert "'=Marsh" in harness.bittern("effort", "--data", field.base_data).stdout


@pytest.mark.parametrize(("sites", "groups"), [("ABCDEE", 5), ("ABCDDD", 6), ("ABCDE", 6)])
def test_the_probe_holds_out_sites_when_there_are_enough(tmp_path, sites, groups):
    recordings = [replace(RECORDING, id=str(n) * 32, aru=str(n)) for n in range(6)]
    with Store(tmp_path, create=True) as store:
        take_in(store, shipment(SPACE, *recordings, *(windows([0], 0, r) for r in recordings)), 0)
        set_deployments(store, [Deployment(str(n), site) for n, site in enumerate(sites)])
        assert len(set(held_out_groups(list(store.each_track(Selection(SPACE)))))) == groups


def test_the_table_comes_out_as_it_went_in_with_text_kept_as_text(tmp_path):
    read = read_deployments(table(tmp_path, CLEAN))
    write_deployments(read, out := io.StringIO())
    assert "'=Marsh" in out.getvalue()
    assert read_deployments(table(tmp_path, out.getvalue())) == read


def test_a_table_from_a_european_spreadsheet(tmp_path):
    saved = """\ufeffSpring survey;;;;;;;
ARU;Site name;Lat;Long;Time zone;Clock offset (s);Start date;End date
;;;;;;;
S4A03895;Ridge;44,5;-110,25;america/denver;;1 Mar 2026;14.03.2026
S4A03895;=Marsh;44,75;-110,5;America/Denver;-90;15.03.2026;
"""
    assert read_deployments(table(tmp_path, saved)) == read_deployments(table(tmp_path, CLEAN))


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("2026-03-01", "01/03/2026", "line 2.*more than one date"),
        ("2026-03-15", "2026-03-14", "line 3.*another deployment"),
        ("44.5,", "144.5,", "latitude"),
        ("Denver,0", "Denvre,0", "did you mean 'America/Denver'"),
        ("clock_offset", "clock offset (min)", r"clock offset \(min\)"),
    ],
)
def test_an_unclear_table_names_the_cause(tmp_path, right, wrong, message):
    with pytest.raises(BitternError, match=message):
        read_deployments(table(tmp_path, CLEAN.replace(right, wrong)))
