CREATE TABLE state (key TEXT PRIMARY KEY, value) WITHOUT ROWID;
INSERT INTO state VALUES ('outbox', lower(hex(randomblob(8)))), ('mark', 0), ('store', '');

-- Packed items, written once. What changes is on the ticket, which is small, to spare the card.
CREATE TABLE parcels (number INTEGER PRIMARY KEY AUTOINCREMENT, packed BLOB NOT NULL);

CREATE TABLE tickets (
    number INTEGER PRIMARY KEY,
    subject TEXT NOT NULL,   -- the id of the recording, space or clip request
    rank INTEGER NOT NULL,   -- the highest goes first
    activity REAL NOT NULL,  -- or this, under a byte budget
    bytes INTEGER NOT NULL,
    windows INTEGER NOT NULL,
    mark INTEGER,            -- the base's, once it has committed the parcel
    rejection TEXT
);
CREATE INDEX tickets_by_rank ON tickets (rank, number) WHERE mark IS NULL;
CREATE INDEX tickets_by_activity ON tickets (activity, number) WHERE mark IS NULL;
CREATE INDEX tickets_sent ON tickets (number) WHERE mark NOT NULL;

-- For each recording, the highest mark among its evicted windows. Null if some are lost: a full
-- ring dropped them unsent, or the base has since been restored to before that mark.
CREATE TABLE evicted (recording TEXT PRIMARY KEY, mark INTEGER) WITHOUT ROWID;
CREATE INDEX evicted_lost ON evicted (recording) WHERE mark IS NULL;

-- The latest Space or Recording with each id, for a base that has lost it.
CREATE TABLE descriptions (id TEXT PRIMARY KEY, packed BLOB NOT NULL) WITHOUT ROWID;

-- Samples are at the space's rate.
CREATE TABLE progress (
    recording TEXT NOT NULL,
    space TEXT NOT NULL,
    hop INTEGER NOT NULL,
    channel INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    since INTEGER NOT NULL,
    resume INTEGER NOT NULL,
    heard INTEGER NOT NULL,
    done INTEGER NOT NULL,
    PRIMARY KEY (recording, space, hop, channel)
) WITHOUT ROWID;

CREATE TABLE files (
    path BLOB PRIMARY KEY,
    card TEXT NOT NULL,      -- the folder that it came in
    signature TEXT NOT NULL, -- size and times when it was last read
    inode TEXT NOT NULL,     -- with its size and modification time; a rename keeps them
    recording TEXT,
    settings TEXT,           -- those that it was finished under; null until then
    problem TEXT
) WITHOUT ROWID;
CREATE INDEX files_by_recording ON files (recording);
CREATE INDEX files_by_inode ON files (inode);
CREATE INDEX files_refused ON files (card) WHERE problem NOT NULL;

-- A recording keeps its first id, though a copy that resumes may show another start or ARU.
CREATE TABLE fingerprints (fingerprint TEXT PRIMARY KEY, recording TEXT NOT NULL) WITHOUT ROWID;

CREATE TABLE contents (
    recording TEXT PRIMARY KEY,
    revision INTEGER NOT NULL,
    content BLOB NOT NULL    -- checksums of the bytes that were embedded
) WITHOUT ROWID;

-- Live recordings that are not yet embedded to their end, or whose time may yet be corrected.
CREATE TABLE captures (
    recording TEXT PRIMARY KEY,
    boot TEXT NOT NULL,
    clock_offset REAL NOT NULL,  -- UTC less the time since boot, when it was stamped
    synchronised INTEGER NOT NULL,
    done INTEGER NOT NULL DEFAULT 0
) WITHOUT ROWID;
