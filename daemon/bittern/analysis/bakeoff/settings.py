"""What one bake-off is asked to do."""

from dataclasses import dataclass, field
from datetime import tzinfo
from pathlib import Path
from typing import Literal

from bittern.encoders.manifest import Precision

MEAN_STD, BAND_ENERGY = "mean+std", "band-energy"


@dataclass(frozen=True)
class Settings:
    annotations: list[Path]
    encoders: dict[str, Path | None]  # each with its model file, if one was given
    out: Path
    audio: Path | None = None
    cache: Path | None = None
    label_column: str | None = None
    protocol: Literal["default", "report"] = "default"
    pools: list[str] = field(default_factory=lambda: [MEAN_STD, BAND_ENERGY])
    dbs: tuple[bool, ...] = (False, True)
    centre: tuple[bool, ...] = (False,)
    species: bool = False
    species_table: Path | None = None
    species_labels: Path | None = None
    precision: Precision = "auto"
    threads: int | None = None
    hop: float | None = None
    zone: tzinfo | None = None

    @property
    def as_report(self) -> bool:
        return self.protocol == "report"
