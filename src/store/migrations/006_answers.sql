-- What a question came to over the sessions that have been quiet. A row may be dropped at any time.
CREATE TABLE answers (
    question INTEGER PRIMARY KEY,
    -- A hash of all that the answer was made from.
    inputs INTEGER NOT NULL,
    -- A checksum followed by postcard.
    answer BLOB NOT NULL
) STRICT;
