-- What the hook has seen. Times are nanoseconds since 1970.

-- One row for each spawn or follow-up, however many copies of the hook saw it.
CREATE TABLE hook_calls (
    session TEXT NOT NULL,
    call TEXT NOT NULL,
    at INTEGER NOT NULL,
    home TEXT NOT NULL,
    folder TEXT NOT NULL,
    -- JSON: what was asked, what was given, and why.
    ruling TEXT,
    agent TEXT NOT NULL,
    PRIMARY KEY (session, call)
) STRICT, WITHOUT ROWID;

-- Each content that a policy file was seen with, at each modification time.
CREATE TABLE policy_sightings (
    path TEXT NOT NULL,
    digest TEXT NOT NULL,
    modified INTEGER NOT NULL,
    PRIMARY KEY (path, digest, modified)
) STRICT, WITHOUT ROWID;
