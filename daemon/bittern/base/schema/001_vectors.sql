-- So that a gateway can tell this store from another at the same address.
CREATE TABLE identity AS SELECT lower(hex(randomblob(8))) AS id;

CREATE TABLE spaces (
    id TEXT PRIMARY KEY,
    description BLOB NOT NULL  -- a packed Space
);

CREATE TABLE recordings (
    id TEXT PRIMARY KEY,
    gateway TEXT NOT NULL,     -- the first to describe it, and the only one that may change it
    revision INTEGER NOT NULL,
    description BLOB NOT NULL, -- a packed Recording, as the gateway knows it
    -- The rest follows from the description and the deployments, and is worked out again when
    -- either changes.
    aru TEXT NOT NULL,
    placed BLOB NOT NULL,      -- the Recording with its name, time and position corrected
    site TEXT NOT NULL,
    zone TEXT NOT NULL,
    start_utc REAL,
    end_utc REAL,              -- null while a live capture is open
    outbox TEXT                -- which numbered the revision
);
CREATE INDEX recordings_by_aru ON recordings (aru, start_utc);

-- One channel of one recording in one space.
CREATE TABLE tracks (
    id INTEGER PRIMARY KEY,
    space TEXT NOT NULL REFERENCES spaces,
    recording TEXT NOT NULL REFERENCES recordings,
    channel INTEGER NOT NULL,
    hop INTEGER NOT NULL,
    windows INTEGER NOT NULL DEFAULT 0,
    UNIQUE (recording, space, channel)
);

CREATE TABLE variants (
    space TEXT NOT NULL,
    gateway TEXT NOT NULL,
    variant TEXT NOT NULL,
    codec TEXT NOT NULL,
    PRIMARY KEY (space, gateway, variant, codec)
) WITHOUT ROWID;

-- A file that changes is embedded again from `since`, which voids what came from there before.
CREATE TABLE passes (
    track INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    since INTEGER NOT NULL,
    PRIMARY KEY (track, revision)
) WITHOUT ROWID;

-- Ids only ever grow, so a reader can ask for what is new.
CREATE TABLE windows (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    track INTEGER NOT NULL,
    start INTEGER NOT NULL,    -- in samples at the space's rate
    revision INTEGER NOT NULL,
    activity REAL NOT NULL,
    levels BLOB NOT NULL,
    species TEXT,              -- JSON pairs of label and logit
    UNIQUE (track, start)
);

-- Apart from the windows, so that scanning those stays cheap.
CREATE TABLE vectors (
    id INTEGER PRIMARY KEY,
    packed BLOB NOT NULL       -- as on the wire; the length tells the codec
);
CREATE TRIGGER vectors_follow_windows AFTER DELETE ON windows BEGIN
    DELETE FROM vectors WHERE id = old.id;
    UPDATE tracks SET windows = windows - 1 WHERE id = old.track;
END;

CREATE TABLE gaps (
    track INTEGER NOT NULL,
    start INTEGER NOT NULL,
    stop INTEGER NOT NULL,
    reason TEXT NOT NULL,
    revision INTEGER NOT NULL,
    PRIMARY KEY (track, start)
) WITHOUT ROWID;

CREATE TABLE gateways (
    name TEXT PRIMARY KEY,
    last_contact REAL NOT NULL,
    health BLOB,               -- the last packed Health
    clone_seen REAL            -- when two machines last sent under this name at once
);

-- Each acknowledgement raises its outbox's mark. A gateway that knows a higher one than this
-- is talking to a base restored from a backup.
CREATE TABLE marks (
    gateway TEXT NOT NULL,
    outbox TEXT NOT NULL,
    mark INTEGER NOT NULL,
    PRIMARY KEY (gateway, outbox)
) WITHOUT ROWID;

CREATE TABLE clips (
    id TEXT PRIMARY KEY,
    recording TEXT NOT NULL REFERENCES recordings,
    start INTEGER NOT NULL,    -- in frames at the recording's rate
    stop INTEGER NOT NULL,
    requested REAL NOT NULL,
    state TEXT NOT NULL,       -- pending, ready, expired or withheld
    audio BLOB
);
CREATE INDEX clips_pending ON clips (requested) WHERE state = 'pending';

CREATE TABLE deployments (
    recorder TEXT NOT NULL,
    site TEXT NOT NULL,
    latitude REAL,
    longitude REAL,
    zone TEXT NOT NULL,
    clock_offset REAL NOT NULL,
    start_utc REAL,
    end_utc REAL
);
CREATE INDEX deployments_by_recorder ON deployments (recorder COLLATE NOCASE);
