-- Writers of a project's log take turns by locking its head.
CREATE TABLE knotrust_heads (
    project text PRIMARY KEY,
    size    bigint NOT NULL,
    head    text NOT NULL
) WITH (fillfactor = 50);

-- line is text, not jsonb, because its exact bytes are hashed.
CREATE TABLE knotrust_records (
    project text COLLATE "C",
    seq     bigint,
    line    text NOT NULL,
    PRIMARY KEY (project, seq)
);

-- Records that "audit recover" took out of the chain.
CREATE TABLE knotrust_aside (
    project text,
    name    text,
    seq     bigint,
    line    text NOT NULL,
    PRIMARY KEY (project, name, seq)
);

CREATE TABLE knotrust_blobs (
    project text,
    name    text,
    data    bytea NOT NULL,
    expires timestamptz,
    PRIMARY KEY (project, name)
);
