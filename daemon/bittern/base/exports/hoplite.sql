-- The tables that perch-hoplite 1.0 reads. A FLOAT_LIST is start and end, as two float64s.
CREATE TABLE hoplite_metadata (key TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE deployments (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL,
    project TEXT NOT NULL,
    latitude REAL,
    longitude REAL,
    UNIQUE (name, project)
);
CREATE TABLE recordings (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    filename TEXT NOT NULL,
    datetime TEXT,
    deployment_id INTEGER REFERENCES deployments ON DELETE CASCADE,
    UNIQUE (filename, deployment_id)
);
CREATE TABLE windows (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    recording_id INTEGER NOT NULL REFERENCES recordings ON DELETE CASCADE,
    offsets FLOAT_LIST NOT NULL,
    UNIQUE (id, recording_id, offsets)
);
CREATE TABLE annotations (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    recording_id INTEGER NOT NULL REFERENCES recordings ON DELETE CASCADE,
    offsets FLOAT_LIST NOT NULL,
    label TEXT NOT NULL,
    label_type INTEGER NOT NULL,  -- 0 negative, 1 positive
    provenance TEXT NOT NULL,
    UNIQUE (id, recording_id, offsets)
);
CREATE INDEX windows_by_recording ON windows (recording_id);
CREATE INDEX annotations_by_recording ON annotations (recording_id);
