"""The BEATs family."""

from functools import partial

from bittern.encoders import exported

reference = partial(exported.reference, "beats")
build = partial(exported.build, "beats")
