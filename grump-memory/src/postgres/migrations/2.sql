-- What a page of sessions is read from. `scope` is JSON, and each `in_` column is the digest of one of its parts.
ALTER TABLE grump.sessions
    ADD status text, ADD changed bigint, ADD scope text,
    ADD in_tenant bytea, ADD in_user bytea, ADD in_project bytea, ADD in_session bytea;
CREATE INDEX sessions_by_time ON grump.sessions (changed);
CREATE INDEX sessions_by_owner ON grump.sessions (in_tenant, in_user, changed);
CREATE INDEX sessions_unfilled ON grump.sessions (session) WHERE scope IS NULL;

CREATE INDEX scopes_empty ON grump.scopes (scope) WHERE live = 0;

-- A row for each key of each live record. A search reads a key's holders from the primary key alone, where
-- a text search index would visit a page of the table for each of them.
CREATE TABLE grump.postings AS
    SELECT ('x' || lpad(key, 16, '0'))::bit(64)::bigint AS key, number
    FROM grump.keys, unnest(tsvector_to_array(keys)) AS key;
ALTER TABLE grump.postings ADD PRIMARY KEY (key, number);
CREATE INDEX postings_by_record ON grump.postings (number);
-- An index answers alone only for the pages that a vacuum has seen.
ALTER TABLE grump.postings SET (autovacuum_vacuum_insert_scale_factor = 0.02, autovacuum_vacuum_scale_factor = 0.02);
DROP TABLE grump.keys;
