-- +goose Up
CREATE VIRTUAL TABLE search_index USING fts5 (terms, content = '', contentless_delete = 1, detail = none, tokenize = ascii);

-- +goose StatementBegin
CREATE TRIGGER search_documents_leave_index AFTER DELETE ON search_documents BEGIN
    DELETE FROM search_index WHERE rowid = old.id;
END;
-- +goose StatementEnd
