-- All of this follows from the base's store. No recording's time, ARU or site is kept here,
-- since a deployment can change them afterwards.

-- The last window that has been read, and which it was, so that a replaced store is noticed.
CREATE TABLE progress (
    window INTEGER NOT NULL,
    identity TEXT NOT NULL
);
INSERT INTO progress VALUES (0, '');

CREATE TABLE spaces (
    id TEXT PRIMARY KEY,
    description BLOB NOT NULL,          -- a packed Space
    changes INTEGER NOT NULL DEFAULT 0, -- rises whenever its events change
    windows INTEGER NOT NULL DEFAULT 0,
    events INTEGER NOT NULL DEFAULT 0
);

-- One hour of one track. A late window makes only its own block be read again.
CREATE TABLE blocks (
    track INTEGER NOT NULL,
    number INTEGER NOT NULL,
    windows INTEGER NOT NULL,
    quiet TEXT NOT NULL,                -- JSON ids of a few background windows
    PRIMARY KEY (track, number)
) WITHOUT ROWID;

CREATE TABLE events (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    space TEXT NOT NULL,
    track INTEGER NOT NULL,
    recording TEXT NOT NULL,
    channel INTEGER NOT NULL,
    start INTEGER NOT NULL,             -- in samples at the space's rate
    stop INTEGER NOT NULL,
    windows INTEGER NOT NULL,
    newest INTEGER NOT NULL,            -- the highest id among its windows
    activity REAL NOT NULL,
    usable INTEGER NOT NULL,            -- its vector is finite and not zero
    cluster INTEGER,                    -- -1 for none; null until it is placed
    x REAL,
    y REAL,
    z REAL,
    strangeness REAL,                   -- above 1, few known events are like it
    sampled INTEGER NOT NULL DEFAULT 0  -- in the last run: 1 if drawn at random, 2 if added
);
CREATE INDEX events_by_track ON events (track, start);
CREATE INDEX events_by_cluster ON events (space, cluster);

CREATE TABLE vectors (
    id INTEGER PRIMARY KEY,
    packed BLOB NOT NULL                -- the mean of the event's windows, in the int8 codec
);

CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    space TEXT NOT NULL,
    time REAL NOT NULL,
    state TEXT NOT NULL,
    inputs TEXT NOT NULL,               -- a digest of all that the result depends on
    report TEXT NOT NULL                -- JSON: counts, options, metrics and warnings
);
CREATE INDEX runs_by_space ON runs (space, id);

CREATE TABLE clusters (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    space TEXT NOT NULL,
    born INTEGER NOT NULL,              -- runs
    ended INTEGER,
    exemplars TEXT NOT NULL DEFAULT '[]' -- JSON ids of events, the most typical first
);
CREATE INDEX clusters_living ON clusters (space) WHERE ended IS NULL;

CREATE TABLE lineage (
    run INTEGER NOT NULL,
    kind TEXT NOT NULL,                 -- born, split, merged or ended
    parent INTEGER,
    child INTEGER,
    events INTEGER NOT NULL
);
CREATE INDEX lineage_by_run ON lineage (run);

CREATE TABLE new_sounds (
    event INTEGER PRIMARY KEY,
    space TEXT NOT NULL,
    found REAL NOT NULL,
    strangeness REAL NOT NULL,
    kind INTEGER NOT NULL,              -- the first new sound that was like this one
    clip TEXT                           -- its id in the store, if it was requested
);
CREATE INDEX new_sounds_by_time ON new_sounds (space, found);
CREATE INDEX new_sounds_by_kind ON new_sounds (kind);

CREATE TABLE clip_spending (
    day INTEGER PRIMARY KEY,            -- since 1970, in UTC
    bytes INTEGER NOT NULL
);

CREATE TRIGGER event_added AFTER INSERT ON events BEGIN
    UPDATE spaces SET events = events + 1 WHERE id = new.space;
END;
CREATE TRIGGER event_removed AFTER DELETE ON events BEGIN
    UPDATE spaces SET events = events - 1 WHERE id = old.space;
    DELETE FROM vectors WHERE id = old.id;
    DELETE FROM new_sounds WHERE event = old.id;
END;
