-- One run of an agent at a task. The columns are the fields of `model::attempt::Attempt`.
CREATE TABLE attempts (
    id TEXT PRIMARY KEY,
    source TEXT NOT NULL,
    task_id TEXT NOT NULL,
    project TEXT NOT NULL,
    first_route TEXT,
    number INTEGER NOT NULL,
    route TEXT,
    asked TEXT NOT NULL,
    ran TEXT,
    thread TEXT,
    started_ms INTEGER NOT NULL,
    duration_ms INTEGER,
    gate_digest TEXT,
    changed_files INTEGER,
    lines_added INTEGER,
    lines_removed INTEGER,
    outcome TEXT NOT NULL,
    -- A tally in JSON, at the prices that were in force when the attempt was made.
    usage TEXT NOT NULL,
    -- The time, model, tier and tokens of each request in JSON, so that prices apply when reading.
    -- NULL for an attempt that was taken in from a saved result, which has only the tally.
    requests TEXT
) STRICT;
