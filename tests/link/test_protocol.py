"""The sender against the base's intake, with no sockets and a clock of our own."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from msgspec.structs import replace

from bittern.base.backup import back_up
from bittern.base.intake import take_in
from bittern.base.store import Store
from bittern.gateway.budget import DAY, Budget
from bittern.gateway.outbox import Outbox
from bittern.gateway.sender import Sender
from bittern.link.codecs import decode_vectors, encode_vectors
from bittern.link.messages import Health, Shipment, unpack, unpack_item
from tests.link.parcels import HEALTH, RECORDING, SPACE, shipment, windows

MIDNIGHT = 20_000 * DAY


class Link:
    def __init__(self, folder, daily_bytes=None):
        self.outbox, self.store = Outbox(folder / "outbox.sqlite"), Store(folder, create=True)
        self.outbox.describe(SPACE)
        self.outbox.describe(RECORDING)
        self.now, self.sent, self.daily_bytes = 0.0, [], daily_bytes
        self.reboot()

    def reboot(self):
        self.sender = Sender(
            self.outbox, "local", Budget(self.outbox, self.daily_bytes), lambda: HEALTH
        )

    def add(self, starts, activity=0.0, *, live=False):
        self.outbox.add_windows(windows(starts, activity), live=live)

    def send(self):
        messages = list(iter(lambda: self.sender.next_message(self.now, MIDNIGHT + self.now), None))
        self.sent += messages
        return [unpack(message, Shipment) for message in messages]

    def drain(self, refusal=""):
        while shipments := self.send():
            for each in shipments:
                self.sender.receive(take_in(self.store, each, self.now, refusal).receipt, self.now)

    def stored(self):
        return sorted(start for (start,) in self.store.rows("SELECT start FROM windows"))


@given(arrays(np.float32, (3, 50), elements=st.floats(-100, 100, width=32)))
def test_codecs_lose_at_most_half_a_step(vectors):
    np.testing.assert_array_equal(
        decode_vectors(encode_vectors(vectors, "float32"), "float32", 50), vectors
    )
    error = np.abs(decode_vectors(encode_vectors(vectors, "int8"), "int8", 50) - vectors)
    assert (error.max(axis=1) <= np.ptp(vectors, axis=1) / 509 + 1e-4).all()


@settings(max_examples=25)
@given(
    st.lists(
        st.sampled_from(["add", "deliver", "lose shipments", "lose receipts", "reboot"]),
        max_size=25,
    )
)
def test_whatever_is_lost_on_the_way_each_window_is_stored_once(tmp_path_factory, events):
    link, added = Link(tmp_path_factory.mktemp("link")), 0
    for event in events:
        if event == "add":
            link.add(range(added, added := added + 3))
        elif event == "reboot":
            link.reboot()
        else:
            for each in link.send() if event != "lose shipments" else link.send() and []:
                receipt = take_in(link.store, each, 0).receipt
                if event == "deliver":
                    link.sender.receive(receipt, 0)
            if event != "deliver":
                link.sender.restart(0)
        while link.outbox.evict(unsent_too=False):
            pass
    link.drain()
    assert link.stored() == list(range(added))
    assert link.outbox.backlog().parcels == 0


def test_after_an_outage_health_and_fresh_windows_go_first_with_several_in_flight(tmp_path):
    link = Link(tmp_path)
    link.drain()
    for first in range(0, 6000, 30):
        link.add(range(first, first + 30), live=first < 3000)
    link.reboot()
    (hello,) = link.send()
    assert [type(unpack_item(packed)) for _, packed in hello.parcels] == [Health]
    link.sender.receive(take_in(link.store, hello, 0).receipt, 0)
    flight = link.send()
    starts = [
        start
        for each in flight
        for _, packed in each.parcels
        for start in unpack_item(packed).starts
    ]
    assert len(flight) > 4
    assert sorted(starts) == list(range(3000 - len(starts), 3000))


@pytest.mark.parametrize("backed_up", [True, False])
def test_a_base_restored_from_a_backup_is_sent_what_it_lacks(tmp_path, backed_up):
    link = Link(tmp_path)
    link.add(range(10))
    link.drain()
    if backed_up:
        back_up(tmp_path, tmp_path / "restored")
    link.outbox.evict(unsent_too=False)  # the descriptions go too, so they must be asked for
    link.add(range(10, 20))
    link.drain()
    link.store = Store(tmp_path / "restored", create=True)
    link.reboot()
    link.drain()
    assert link.stored() == list(range(0 if backed_up else 10, 20))


def test_a_rejected_parcel_is_kept_and_holds_up_no_other(tmp_path):
    link = Link(tmp_path)
    link.outbox.add_windows(replace(windows([1]), vectors=b"short"), live=False)
    link.outbox.add_windows(replace(windows([2]), recording="f" * 32), live=False)
    link.add([3])
    link.drain()
    while link.outbox.evict(unsent_too=False):
        pass
    assert link.stored() == [3]
    assert link.outbox.backlog().rejected == 2


def test_a_full_base_is_sent_nothing_but_heartbeats(tmp_path):
    link = Link(tmp_path)
    link.add(range(100))
    for link.now in range(0, 3600, 5):
        link.drain(refusal="full")
    assert link.sender.refusal == "full"
    assert sum(map(len, link.sent)) < 20_000
    link.now += 60
    link.drain()
    assert len(link.stored()) == 100


def test_under_a_budget_the_most_active_go_first_and_restarts_earn_nothing(tmp_path):
    link, activity = Link(tmp_path, daily_bytes=100_000), {}
    chance = np.random.default_rng(0)
    for step, link.now in enumerate(range(0, DAY, 240)):
        activity[step * 8] = 20 if chance.random() < 0.1 else 1
        link.add(range(step * 8, step * 8 + 8), activity[step * 8])
        if step % 40 == 0:
            link.reboot()
        link.drain()
    assert 40_000 < sum(map(len, link.sent)) < Budget(link.outbox, None).spent(MIDNIGHT) <= 100_000
    assert {start for start in list(activity)[:-20] if activity[start] > 1} <= set(link.stored())
    assert link.outbox.backlog().windows > 2000
    assert Budget(link.outbox, 100_000).spent(0) > 80_000  # a clock that boots into 1970
    assert Budget(link.outbox, 100_000).spent(MIDNIGHT + DAY) == 0


@settings(max_examples=10)
@given(st.permutations(range(4)))
def test_superseding_does_not_depend_on_the_order_of_arrival(tmp_path_factory, order):
    passes = [
        windows([0, 2500], revision=1),
        windows([5000, 6100], revision=1, gaps=((11_100, 12_000, "quiet"),)),
        windows([5000, 7500, 8000], revision=2, since=4000),
        windows([7500, 10_000], revision=3, since=7000),
    ]
    with Store(tmp_path_factory.mktemp("base"), create=True) as store:
        take_in(store, shipment(SPACE, RECORDING, *(passes[n] for n in order)), 0)
        kept = store.rows("SELECT start, revision FROM windows ORDER BY start")
        assert kept == [(0, 1), (2500, 1), (5000, 2), (7500, 3), (10_000, 3)]
        assert store.spaces() == {SPACE: 5}
        assert (store.value("SELECT count(*) FROM vectors"), store.rows("SELECT * FROM gaps")) == (
            5,
            [],
        )


def test_a_gateway_cannot_change_what_another_sent(tmp_path):
    card = replace(RECORDING, id="b" * 32, aru="S4A03895", serial=True)
    with Store(tmp_path, create=True) as store:
        first = SPACE, RECORDING, card, windows([0]), windows([0], recording=card)
        take_in(store, shipment(*first, gateway="ridge"), 0)
        renamed = replace(card, aru="S4A00000", revision=9)
        second = renamed, windows([2500]), windows([0, 2500], 9, card, revision=9)
        assert len(take_in(store, shipment(*second, gateway="marsh"), 0).receipt.rejected) == 1
        held = {rows.aru: rows.activity.tolist() for rows in store.read()}
    assert held == {"ridge/pond": [0], "S4A03895": [0, 9]}  # it may finish a recorder's card
