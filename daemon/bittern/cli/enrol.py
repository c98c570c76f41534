"""`bittern enrol`"""

import argparse
from pathlib import Path

SETTINGS = ("data",)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "name", nargs="?", metavar="NAME", help="leave it out to list who is enrolled"
    )
    parser.add_argument("--out", type=Path, metavar="FILE", help="default: NAME.key")
    parser.add_argument(
        "--address", default="", metavar="ENDPOINT", help="of this base, as the gateway reaches it"
    )
    parser.add_argument(
        "--subscriber", action="store_true", help="a key for this machine's PUB socket"
    )
    parser.add_argument("--revoke", action="store_true", help="takes effect at once")


def run(args: argparse.Namespace) -> int:
    from bittern.link.keys import Keyring
    from bittern.link.sockets import check_dialable

    keyring = Keyring(args.settings.data, "subscribers" if args.subscriber else "gateways")
    if args.name is None:
        print("\n".join(sorted(keyring.names().values())) or f"no {keyring.role} are enrolled")
    elif args.revoke:
        keyring.revoke(args.name)
        print(f"revoked {args.name}")
    else:
        if args.address:
            check_dialable(args.address)
        out = args.out or Path(f"{args.name}.key")
        keyring.enrol(args.name, out, args.address)
        use = (
            "bittern.subscribe(..., key=FILE)" if args.subscriber else "bittern gateway --key FILE"
        )
        print(f"wrote {out}. It is a secret: move it to {args.name}, and use it as `{use}`")
    return 0
