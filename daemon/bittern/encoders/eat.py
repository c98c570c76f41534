"""The EAT family."""

from functools import partial

from bittern.encoders import exported

reference = partial(exported.reference, "eat")
build = partial(exported.build, "eat")
