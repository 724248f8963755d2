-- +goose Up
-- SQLite's json_each, so that one query reads a list on both stores.
CREATE FUNCTION json_each(list TEXT) RETURNS TABLE (value TEXT)
LANGUAGE sql IMMUTABLE ROWS 5 AS 'SELECT json_array_elements_text(CAST(list AS json))';
