-- +goose Up
-- A row for each pull request, merge group and branch that gets a check. Its value is a gate.State.
CREATE TABLE checks (
    repository   TEXT NOT NULL,
    name         TEXT NOT NULL,
    kind         TEXT NOT NULL,
    pull         BIGINT NOT NULL,
    head         TEXT NOT NULL,
    branch       TEXT NOT NULL,
    parent       TEXT NOT NULL,
    merge_commit TEXT NOT NULL,
    open         BOOLEAN NOT NULL,
    written      BIGINT NOT NULL,
    value        TEXT NOT NULL,
    PRIMARY KEY (repository, name)
);
CREATE INDEX checks_by_pull ON checks (repository, pull);
CREATE INDEX checks_by_head ON checks (repository, head);
CREATE INDEX checks_by_branch ON checks (repository, branch);
CREATE INDEX checks_by_parent ON checks (repository, parent);
CREATE INDEX checks_by_open ON checks (repository, open);

-- A pass reads a repository's latest attempts, and should not sort them all to find those.
CREATE INDEX attempts_by_repository ON attempts (repository, enqueued);
