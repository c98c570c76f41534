"""Shares on a Dask cluster. Only this end writes, so work that is done twice is stored once."""

import logging
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import lru_cache, partial
from pathlib import Path

from distributed import Client, KilledWorker, as_completed
from msgspec.structs import replace
from threadpoolctl import threadpool_limits

from bittern.audio.origins import Origins
from bittern.bulk.parts import parts_in
from bittern.bulk.shares import FEWEST_SHARES, Outcome, Share, embed_share
from bittern.disk import write_whole
from bittern.errors import BitternError
from bittern.pipeline import Plan
from bittern.plans import make_plan
from bittern.process import reuse_memory
from bittern.records import Space
from bittern.settings import Settings

log = logging.getLogger(__name__)

CONNECT_SECONDS = 20
FAILED = (
    "the cluster failed: {}. What is done is kept. Check that the scheduler and its workers are up "
    "and have this same Bittern, then run this again to go on"
)
_loading = threading.Lock()


def embed_on_cluster(
    scheduler: str, plan: Plan, settings: Settings, shares: list[Share], out: Path
) -> Iterator[Outcome]:
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # they arrive as errors too
    with ExitStack() as stack:
        try:
            client = stack.enter_context(Client(scheduler, timeout=CONNECT_SECONDS))
        except (OSError, TypeError, ValueError) as error:
            raise BitternError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from error
        if not client.nthreads():
            log.info("the cluster has no workers yet; waiting for one")
        _warn_of_times(Origins(settings, plan.noise_floor), shares)
        task = partial(embed_there, plan.encoder.space, _for_workers(settings))
        waiting = dict(zip(client.map(task, shares, pure=False), shares, strict=True))
        for future in as_completed(waiting):
            share = waiting.pop(future)
            try:
                outcome, parts = future.result()
            except KilledWorker:
                cause = "its share of the work ended several workers; are they short of memory?"
                outcome, parts = Outcome(len(share.files), 0, [(f, cause) for f in share.files]), {}
            except Exception as error:
                raise BitternError(FAILED.format(str(error).rstrip(".") or repr(error))) from error
            future.release()
            for name, content in parts.items():
                write_whole(out / name, content)
            yield outcome


def _warn_of_times(origins: Origins, shares: list[Share]) -> None:
    """As the workers will, but where the user is looking."""
    for share in shares[:: max(1, len(shares) // FEWEST_SHARES)]:
        with suppress(OSError):
            origins.describe(share.files[0])


def _for_workers(settings: Settings) -> Settings:
    """Dask gives each task one thread, and its workers have working folders of their own."""
    manifest, species = settings.encoder.endswith(".toml"), settings.species not in (None, "all")
    return replace(
        settings,
        threads=1,
        encoder=str(Path(settings.encoder).absolute()) if manifest else settings.encoder,
        species=str(Path(str(settings.species)).absolute()) if species else settings.species,
    )


def embed_there(
    space: Space, settings: Settings, share: Share
) -> tuple[Outcome, dict[Path, bytes]]:
    with _loading:
        plan = _plan(space, settings)
    with tempfile.TemporaryDirectory(prefix="bittern-") as scratch:
        outcome = embed_share(plan, Origins(settings, plan.noise_floor), share, Path(scratch))
        return outcome, {p.relative_to(scratch): p.read_bytes() for p in parts_in(Path(scratch))}


@lru_cache(maxsize=1)
def _plan(space: Space, settings: Settings) -> Plan:
    reuse_memory()
    threadpool_limits(1)
    plan = make_plan(settings)
    if plan.encoder.space != space:
        raise BitternError(f"a worker has other weights for {space.encoder}; give them --model")
    return plan
