-- A season of duty-cycled recorders is half a million recordings, so nothing asked often may
-- scan them all.

-- An overlap in time is looked for among those that began within a day, and those that are longer.
CREATE INDEX recordings_by_time ON recordings (start_utc, end_utc);
CREATE INDEX recordings_long ON recordings (start_utc)
    WHERE start_utc NOT NULL AND coalesce(end_utc - start_utc > 86400, 1);

CREATE TABLE places (
    space TEXT NOT NULL,
    aru TEXT NOT NULL,
    channel INTEGER NOT NULL,
    site TEXT NOT NULL,
    tracks INTEGER NOT NULL,
    windows INTEGER NOT NULL,
    PRIMARY KEY (space, aru, channel, site)
) WITHOUT ROWID;
INSERT INTO places SELECT space, aru, channel, site, count(*), sum(windows)
    FROM tracks JOIN recordings ON recordings.id = recording GROUP BY 1, 2, 3, 4;

CREATE TABLE arus (
    aru TEXT PRIMARY KEY,
    recordings INTEGER NOT NULL  -- that have windows
) WITHOUT ROWID;
INSERT INTO arus SELECT aru, count(DISTINCT recording)
    FROM tracks JOIN recordings ON recordings.id = recording WHERE windows GROUP BY 1;

CREATE TRIGGER track_added AFTER INSERT ON tracks BEGIN
    INSERT INTO places SELECT new.space, aru, new.channel, site, 1, 0
        FROM recordings WHERE id = new.recording
        ON CONFLICT DO UPDATE SET tracks = tracks + 1;
END;

CREATE TRIGGER track_counted AFTER UPDATE OF windows ON tracks BEGIN
    UPDATE places SET windows = windows + new.windows - old.windows
        WHERE (space, aru, channel, site)
        = (SELECT new.space, aru, new.channel, site FROM recordings WHERE id = new.recording);
END;

CREATE TRIGGER recording_filled_or_emptied AFTER UPDATE OF windows ON tracks
WHEN (new.windows > 0) != (old.windows > 0)
    AND NOT EXISTS (
        SELECT 1 FROM tracks WHERE recording = new.recording AND id != new.id AND windows)
BEGIN
    INSERT INTO arus SELECT aru, iif(new.windows, 1, -1) FROM recordings WHERE id = new.recording
        ON CONFLICT DO UPDATE SET recordings = recordings + excluded.recordings;
END;

CREATE TRIGGER recording_moved AFTER UPDATE OF aru, site ON recordings
WHEN (new.aru, new.site) != (old.aru, old.site) BEGIN
    INSERT INTO places
        SELECT space, old.aru, channel, old.site, -1, -windows FROM tracks WHERE recording = new.id
        UNION ALL
        SELECT space, new.aru, channel, new.site, 1, windows FROM tracks WHERE recording = new.id
        ON CONFLICT DO UPDATE
        SET tracks = tracks + excluded.tracks, windows = windows + excluded.windows;
    INSERT INTO arus SELECT * FROM (VALUES (old.aru, -1), (new.aru, 1))
        WHERE EXISTS (SELECT 1 FROM tracks WHERE recording = new.id AND windows)
        ON CONFLICT DO UPDATE SET recordings = recordings + excluded.recordings;
END;
