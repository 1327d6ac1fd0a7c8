-- What was read from each log. Times are milliseconds since 1970, and keys are 64-bit hashes.

-- Where logs come from: an agent's home on this machine, or the exports of one person.
CREATE TABLE origins (
    id INTEGER PRIMARY KEY,
    agent TEXT NOT NULL,
    home TEXT,
    person TEXT,
    -- Without this, a log's row goes when the log does.
    keeps_history INTEGER NOT NULL,
    -- Every log that existed at this time has a row.
    listed_at INTEGER,
    UNIQUE (agent, home),
    UNIQUE (agent, person)
) STRICT;

CREATE TABLE logs (
    id INTEGER PRIMARY KEY,
    origin INTEGER NOT NULL,
    -- Within the home.
    path TEXT NOT NULL,
    -- The file's name, which stays when the log is archived or compressed.
    name TEXT NOT NULL,
    -- Changes with the file and with the counting rules. Null once the file is gone.
    stamp INTEGER,
    length INTEGER NOT NULL,
    -- The logs of a family are counted together.
    family INTEGER NOT NULL,
    thread TEXT,
    owner TEXT,
    work_folder INTEGER,
    began INTEGER,
    ended INTEGER,
    first_request INTEGER,
    last_request INTEGER,
    -- The input tokens of the first request, unless the thread is a fork.
    opening INTEGER
) STRICT;

-- All that a run needs in order to find what changed and what to read, without the table itself.
CREATE INDEX logs_overview ON logs (origin, stamp, family, began, ended, last_request, work_folder, opening);
CREATE INDEX logs_by_family ON logs (family);
CREATE INDEX logs_by_path ON logs (origin, path);
CREATE INDEX logs_by_thread ON logs (thread, owner);

-- Each value is a checksum followed by postcard, and in a digest by its packed requests.
-- Those that more reports need come first.
CREATE TABLE log_contents (
    log INTEGER PRIMARY KEY REFERENCES logs ON DELETE CASCADE,
    digest BLOB NOT NULL,
    timeline BLOB NOT NULL,
    context BLOB NOT NULL,
    -- Where the agent's reader stopped. It may be dropped at any time.
    reader BLOB
) STRICT;

CREATE TABLE family_keys (key INTEGER PRIMARY KEY, family INTEGER NOT NULL) STRICT;
CREATE INDEX family_keys_by_family ON family_keys (family);

CREATE TABLE work_folders (key INTEGER PRIMARY KEY, folder BLOB NOT NULL) STRICT;

-- Every log of this session that existed at this time has a row.
CREATE TABLE session_searches (
    origin INTEGER NOT NULL,
    session TEXT NOT NULL,
    searched_at INTEGER NOT NULL,
    PRIMARY KEY (origin, session)
) STRICT, WITHOUT ROWID;
