-- +goose Up
CREATE TABLE search_index (
    id    BIGINT PRIMARY KEY REFERENCES search_documents (id) ON DELETE CASCADE,
    terms TSVECTOR NOT NULL
);
-- Every search reads the whole pending list, so it is kept short.
CREATE INDEX search_index_by_term ON search_index USING gin (terms) WITH (gin_pending_list_limit = 512);
-- The planner must tell common terms, found fastest by walking back from the newest row, from rare ones.
ALTER TABLE search_index ALTER COLUMN terms SET STATISTICS 1000;
