-- For each UTC day on which the base ran, the newest window when that day was first seen.
CREATE TABLE arrivals (
    day INTEGER PRIMARY KEY,   -- since 1970
    newest INTEGER NOT NULL
);
