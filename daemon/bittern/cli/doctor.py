"""`bittern doctor`"""

import argparse
import json
from dataclasses import asdict

from bittern.cli import gateway
from bittern.cli.flags import add_json
from bittern.errors import BitternError
from bittern.text import as_line

SETTINGS = tuple(key for key in gateway.SETTINGS if key != "once")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--days", type=float, default=90, help="the season's length (default: 90)")
    add_json(parser)


def run(args: argparse.Namespace) -> int:
    from bittern.gateway.doctor import examine

    if not 0 < args.days < 10_000:
        raise BitternError("--days must be above 0 and below 10,000")
    findings = []
    for finding in examine(args.settings, args.days):
        findings.append(finding)
        if not args.json:
            line = f"{'FAIL' if finding.fix else 'ok':5}{finding.check:11}{finding.found}"
            print(
                as_line(line + (f"\n{'':16}fix: {finding.fix}" if finding.fix else "")), flush=True
            )
    ready = not any(finding.fix for finding in findings)
    if args.json:
        print(json.dumps({"ready": ready, "findings": list(map(asdict, findings))}))
    else:
        print("Ready to leave." if ready else "Not ready to leave.")
    return 0 if ready else 1
