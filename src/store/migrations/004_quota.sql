-- Readings of a quota that an agent passes to its status line, and does not log.
CREATE TABLE reported_quotas (
    session TEXT NOT NULL,
    -- Milliseconds since 1970.
    at INTEGER NOT NULL,
    -- A checksum followed by postcard.
    reading BLOB NOT NULL,
    PRIMARY KEY (session, at)
) STRICT, WITHOUT ROWID;
