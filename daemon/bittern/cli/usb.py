"""`bittern usb`"""

import argparse
from pathlib import Path

from bittern.errors import BitternError

SETTINGS = ("data", "key", "withhold_audio")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "action",
        choices=("export", "import"),
        help="export on a gateway, which also takes the receipts; import at the base",
    )
    parser.add_argument("stick", type=Path, metavar="DIR", help="where the stick is mounted")


def run(args: argparse.Namespace) -> int:
    if not args.stick.is_dir():
        raise BitternError(f"{args.stick} is not a folder; is the stick mounted?")
    if args.action == "export":
        from bittern.gateway.usb import write_stick

        written = write_stick(args.settings, args.stick)
        print(f"receipts on the stick acknowledged {written.acknowledged} windows")
        print(f"wrote {written.windows} windows ({written.bytes / 1e6:.1f} MB)")
        return 0
    from bittern.base.store import Store
    from bittern.base.usb import import_stick

    with Store(args.settings.data, create=True) as store:
        imported = import_stick(store, args.stick)
    print(f"stored {imported.new_windows} new windows; carry the stick back for its receipts")
    if imported.refused:
        raise BitternError(f"{imported.refused} of {imported.shipments} files were refused")
    return 0
