-- One act of labelling, such as an import or a key press. It is undone as a whole.
CREATE TABLE labellings (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    made REAL NOT NULL,
    source TEXT NOT NULL,      -- a table's path, or whatever else the maker calls itself
    heard INTEGER NOT NULL,    -- 0 if spread from a cluster or a selection without listening
    undone INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE labels (
    id INTEGER PRIMARY KEY,
    labelling INTEGER NOT NULL REFERENCES labellings,
    recording TEXT NOT NULL REFERENCES recordings,
    start INTEGER NOT NULL,    -- in frames at the recording's rate
    stop INTEGER NOT NULL,
    label TEXT NOT NULL,       -- empty for a sound that was marked but not named
    present INTEGER NOT NULL,  -- 0 for a confirmed negative
    channel INTEGER NOT NULL   -- 0 stands for every channel
);
CREATE INDEX labels_by_recording ON labels (recording);
CREATE INDEX labels_by_labelling ON labels (labelling);

-- Recordings in which every call was marked, so that an event with no label is a false one.
CREATE TABLE annotated (
    labelling INTEGER NOT NULL REFERENCES labellings,
    recording TEXT NOT NULL REFERENCES recordings,
    PRIMARY KEY (labelling, recording)
) WITHOUT ROWID;
