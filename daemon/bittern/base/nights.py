"""A night runs from noon to noon, and is named by its evening."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo


def night_of(utc: float, zone: str) -> str:
    """`zone` is a deployment's, and empty stands for UTC."""
    local = datetime.fromtimestamp(utc, ZoneInfo(zone or "UTC"))
    return (local - timedelta(hours=12)).date().isoformat()
