version: "2"
sql:
  - engine: postgresql
    schema:
      - internal/store/migrations
      - internal/store/migrations/postgres
    queries: internal/store/queries
    gen:
      go:
        package: db
        out: internal/store/db
        omit_sqlc_version: true
        emit_empty_slices: true
        query_parameter_limit: 1
        overrides:
          - column: "*.*_at"
            go_type: { type: Time }
          - db_type: text
            nullable: true
            go_type: { type: string, pointer: true }
          - db_type: pg_catalog.int8
            nullable: true
            go_type: { type: int64, pointer: true }
          - db_type: bigint
            nullable: true
            go_type: { type: int64, pointer: true }
          - db_type: pg_catalog.bool
            nullable: true
            go_type: { type: bool, pointer: true }
          - db_type: boolean
            nullable: true
            go_type: { type: bool, pointer: true }
