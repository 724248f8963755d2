-- +goose Up
-- SQLite has json_each built in. This file keeps both stores' versions in step.
SELECT 1;
