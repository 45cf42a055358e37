-- One schema serves SQLite and PostgreSQL. Times are Unix milliseconds, and each
-- value is JSON. The other columns repeat what queries need of the value.

-- +goose Up
CREATE TABLE attempts (
    repository TEXT NOT NULL,
    pull       BIGINT NOT NULL,
    number     BIGINT NOT NULL,
    enqueued   BIGINT NOT NULL,
    cluster    TEXT NOT NULL,
    rolls      BOOLEAN NOT NULL,
    deployed   BOOLEAN NOT NULL,
    settled    BOOLEAN NOT NULL,
    outcome    TEXT NOT NULL,
    cause      TEXT NOT NULL,
    lost       BIGINT NOT NULL,
    value      TEXT NOT NULL,
    PRIMARY KEY (repository, pull, number)
);
CREATE INDEX attempts_by_cluster ON attempts (cluster, enqueued);
CREATE INDEX attempts_by_time ON attempts (enqueued);

CREATE TABLE rolls (
    cluster TEXT NOT NULL,
    started BIGINT NOT NULL,
    value   TEXT NOT NULL,
    PRIMARY KEY (cluster, started)
);

CREATE TABLE probes (
    cluster TEXT NOT NULL,
    at      BIGINT NOT NULL,
    value   TEXT NOT NULL,
    PRIMARY KEY (cluster, at)
);

-- A citation keeps a pull request's attempts, or a roll, from being pruned.
CREATE TABLE citations (
    citer  TEXT NOT NULL,
    kind   TEXT NOT NULL,
    scope  TEXT NOT NULL,
    id     BIGINT NOT NULL,
    PRIMARY KEY (kind, scope, id, citer)
);

CREATE TABLE state (
    kind    TEXT NOT NULL,
    name    TEXT NOT NULL,
    expires BOOLEAN NOT NULL,
    written BIGINT NOT NULL,
    value   TEXT NOT NULL,
    PRIMARY KEY (kind, name)
);

-- A row for each key that is waiting or running. Its River job is the only one that may run it.
CREATE TABLE work (
    name     TEXT PRIMARY KEY,
    job      BIGINT NOT NULL,
    asked    BIGINT NOT NULL,
    failures BIGINT NOT NULL,
    since    BIGINT NOT NULL
);

CREATE TABLE leases (
    name    TEXT PRIMARY KEY,
    holder  TEXT NOT NULL,
    expires BIGINT NOT NULL
);
