CREATE TABLE detectors (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    space TEXT NOT NULL,
    label TEXT NOT NULL,
    trained REAL NOT NULL,
    weights BLOB NOT NULL,     -- float32, for unit vectors; the bias comes last
    report TEXT NOT NULL,      -- JSON: its examples, and its scores on held-out nights
    scored INTEGER NOT NULL,   -- the last window that it has scored
    announced INTEGER NOT NULL, -- the last that is not news: at first, the newest at training
    UNIQUE (space, label)
);

CREATE TABLE detections (
    detector INTEGER NOT NULL,
    window INTEGER NOT NULL,
    track INTEGER NOT NULL,
    start INTEGER NOT NULL,
    score REAL NOT NULL,
    PRIMARY KEY (detector, window)
) WITHOUT ROWID;
CREATE INDEX detections_by_score ON detections (detector, score);
CREATE TRIGGER detections_follow_detectors AFTER DELETE ON detectors BEGIN
    DELETE FROM detections WHERE detector = old.id;
END;

-- The problems that the webhook has reported and that still stand.
CREATE TABLE reported (
    kind TEXT NOT NULL,
    subject TEXT NOT NULL,
    PRIMARY KEY (kind, subject)
) WITHOUT ROWID;
