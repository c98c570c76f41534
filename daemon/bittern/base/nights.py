"""A night runs from noon to noon, and is named by its evening."""

from datetime import datetime, timedelta

from bittern.zones import parse_zone


def night_of(utc: float, zone: str) -> str:
    """`zone` is a deployment's, and empty stands for UTC."""
    local = datetime.fromtimestamp(utc, parse_zone(zone or "UTC"))
    return (local - timedelta(hours=12)).date().isoformat()
