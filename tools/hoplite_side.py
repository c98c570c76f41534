"""What tools/check_exports.py asks of perch-hoplite and crowsetta. It runs in their venv."""

import json
import sys
import time
from pathlib import Path

import numpy as np


def opened(folder):
    from perch_hoplite.db.sqlite_usearch_impl import SQLiteUSearchDB

    return SQLiteUSearchDB.create(folder)


def by_cosine(db, query):
    from perch_hoplite.db import brutalism, score_functions

    found = brutalism.brute_search(db, query, 10, score_functions.get_score_fn("cos"))
    return [int(result.window_id) for result in found]


def hoplite_contents(folder, queries):
    db = opened(folder)
    root = Path(db.get_metadata("audio_sources").audio_globs[0]["base_path"])
    paths = {each.id: root / each.filename for each in db.get_all_recordings()}
    nearest = (map(db.get_window, by_cosine(db, np.float32(query))) for query in queries)
    return {
        "neighbours": [[(str(paths[w.recording_id]), w.offsets[0]) for w in ws] for ws in nearest],
        "annotations": len(db.get_all_annotations()),
        "audible": float(np.mean([path.exists() for path in paths.values()])),
    }


def hoplite_speed(folder, queries, with_graph):
    """Median seconds for its exact search and its approximate one, and the latter's recall."""
    db, scans, walks, recalls = opened(folder), [], [], []
    for query in np.float32(queries):
        began = time.perf_counter()
        truth = [hit.window_id for hit in db.search(query, 10, approximate=False)]
        scans.append(time.perf_counter() - began)
        if with_graph:
            began = time.perf_counter()
            found = [hit.window_id for hit in db.search(query, 10)]
            walks.append(time.perf_counter() - began)
            tenth = (db.get_embeddings_batch(truth) @ query).min()
            recalls.append(np.mean(db.get_embeddings_batch(found) @ query >= tenth - 1e-6))
    walked = (np.median(walks), np.mean(recalls)) if with_graph else (None, None)
    return np.median(scans), *walked


def raven_boxes(out):
    from crowsetta.formats.bbox import Raven

    tables = sorted(Path(out).rglob("*.txt")) or [out]
    return sum(len(Raven.from_file(table).to_bbox()) for table in tables)


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*json.load(sys.stdin))))
