package store_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"fountain/internal/store"
	"fountain/internal/store/storetest"
)

// Given a choice, SQLite's planner may walk all of a tenant's rows to save a sort. These queries had one.
func TestSQLiteUsesTheNarrowIndex(t *testing.T) {
	s := storetest.Open(t, store.Config{DataDir: t.TempDir()})
	var generated []byte
	files, _ := filepath.Glob("db/*.sql.go")
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		generated = append(generated, text...)
	}
	for name, index := range map[string]string{
		"PageAuditEvents": "audit_events_by_user", "PageAuditEventsOfAction": "audit_events_by_action", "LatestAuditID": "audit_events_by_id",
		"ListLiveConversationsOn": "conversations_by_sandbox", "ListEgressOwners": "conversations_by_sandbox",
	} {
		query := regexp.MustCompile("-- name: " + name + " [^`]+").Find(generated)
		var args []any
		for strings.Contains(string(query), fmt.Sprint("$", len(args)+1)) {
			args = append(args, 100)
		}
		var plan string
		var unused int
		err := s.SQL().QueryRowContext(t.Context(), "EXPLAIN QUERY PLAN "+string(query), args...).Scan(&unused, &unused, &unused, &plan)
		if err != nil || !strings.Contains(plan, "INDEX "+index+" (") {
			t.Errorf("%s should search %s: %s, %v", name, index, plan, err)
		}
	}
}
