"""What tells one stored model from another, without giving away where it is kept."""

import hashlib
import json
from typing import Any

from ernie.models.loading import locate_model
from ernie.weights.json_files import CONFIG_FILE, is_ours, read_json
from reader.storage import sha256

FINGERPRINT_DIGITS = 16


def identity_of(source: str) -> dict[str, Any]:
    """A copy has the same fingerprint. Other weights, labels or thresholds give another."""
    place = locate_model(source).absolute()
    folders = [one for one in (place, *sorted(place.glob("*"))) if is_ours(one)]  # a blend has one for each encoder
    descriptions = [read_json(folder / CONFIG_FILE) for folder in folders]
    checksums = []
    if not (descriptions and all("checksums" in one for one in descriptions)):  # format 1, or another program's
        checksums = [sha256(path) for path in (place, *sorted(place.glob("*"))) if path.is_file()]
    digest = hashlib.sha256(json.dumps([descriptions, checksums], sort_keys=True).encode())
    return {
        "name": place.name.encode(errors="replace").decode(),
        "fingerprint": digest.hexdigest()[:FINGERPRINT_DIGITS],
        "format": descriptions[0]["format_version"] if descriptions else None,
        "export": next((one["export"]["format"] for one in descriptions if "export" in one), None),
    }
