"""Settings as command-line flags."""

import argparse
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, get_args, get_origin

from bittern.settings import FIELDS, Settings, load_settings

ENCODER = ("encoder", "model", "precision", "threads", "raw")
SPECIES = ("species", "top", "labels")
EMBEDDING = (*ENCODER, "hop", "channels", "timezone", "name_pattern", "skip_quiet", *SPECIES)


def flag(key: str) -> str:
    return "--" + key.replace("_", "-")


def add_settings(parser: argparse.ArgumentParser, keys: Iterable[str]) -> None:
    group = parser.add_argument_group("settings", "each is also a key in the --config file")
    group.add_argument("--config", type=Path, metavar="FILE", help="a TOML file of settings")
    defaults = Settings()
    for key in dict.fromkeys(keys):
        kind, *notes = get_args(FIELDS[key].type)
        about, default = notes[-1], getattr(defaults, key)
        text = about.description + (f" (default: {default})" if default else "")
        options = {
            "dest": f"setting_{key}",
            "default": argparse.SUPPRESS,
            "help": text.replace("%", "%%"),
        }
        if kind is bool:
            group.add_argument(flag(key), action="store_true", **options)
        else:
            shown = "|".join(get_args(kind)) if get_origin(kind) is Literal else about.title
            action = "append" if isinstance(default, tuple) else "store"
            group.add_argument(flag(key), action=action, metavar=shown, **options)


def settings_from(args: argparse.Namespace) -> Settings:
    given = {
        k.removeprefix("setting_"): v for k, v in vars(args).items() if k.startswith("setting_")
    }
    return load_settings(args.config, given)


def as_flags(settings: Settings, keys: Iterable[str]) -> list[str]:
    """What hands these settings on to another of our commands."""
    flags = []
    for key in dict.fromkeys(keys):
        value = getattr(settings, key)
        for each in value if isinstance(value, tuple) else (value,):
            if each is not None and each is not False:
                flags.append(flag(key) if each is True else f"{flag(key)}={each}")
    return flags


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON, for programs")
