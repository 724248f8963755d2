package layer

import (
	"slices"
	"testing"
	"time"

	"fountain/internal/store/db"
)

func TestWhatASweepKeeps(t *testing.T) {
	now := db.Now()
	ready := func(id string, edits ...func(*db.ListEveryLayerRow)) db.ListEveryLayerRow {
		row := db.ListEveryLayerRow{Layer: db.Layer{ID: id, Key: id, UserID: "ann", Status: Ready, Size: 10, InsertedAt: now, LastUsedAt: now}}
		for _, edit := range edits {
			edit(&row)
		}
		return row
	}
	type edit = func(*db.ListEveryLayerRow)
	on := func(parent string) edit { return func(r *db.ListEveryLayerRow) { r.Layer.ParentID = parent } }
	key := func(key string) edit { return func(r *db.ListEveryLayerRow) { r.Layer.Key = key } }
	status := func(status string) edit { return func(r *db.ListEveryLayerRow) { r.Layer.Status = status } }
	expired := func(r *db.ListEveryLayerRow) { r.Layer.InsertedAt = now.Add(-2 * time.Hour) }
	outdated := func(r *db.ListEveryLayerRow) { r.Outdated = true }
	unused := func(r *db.ListEveryLayerRow) { r.Layer.LastUsedAt = now.Add(-time.Minute) }
	bobs := func(r *db.ListEveryLayerRow) { r.Layer.UserID = "bob" }

	for name, c := range map[string]struct {
		rows []db.ListEveryLayerRow
		want []string
	}{
		"expired, with its children":    {[]db.ListEveryLayerRow{ready("a", expired), ready("b", on("a")), ready("c")}, []string{"c"}},
		"outdated or retired":           {[]db.ListEveryLayerRow{ready("a", outdated), ready("b", status(Retired))}, nil},
		"replaced by newer commits":     {[]db.ListEveryLayerRow{ready("a", key("k")), ready("b", key("k")), ready("running", key("k"), status(Building))}, []string{"b", "running"}},
		"another server's build":        {[]db.ListEveryLayerRow{ready("a", status(Building))}, nil},
		"least recently used":           {[]db.ListEveryLayerRow{ready("a"), ready("b", unused), ready("c"), ready("d")}, []string{"a", "c", "d"}},
		"a child before its parent":     {[]db.ListEveryLayerRow{ready("a", unused), ready("b", on("a")), ready("c"), ready("d")}, []string{"a", "c", "d"}},
		"from the tenant with the most": {[]db.ListEveryLayerRow{ready("a", bobs, unused), ready("b"), ready("c"), ready("d")}, []string{"a", "c", "d"}},
	} {
		cache := New(nil, Options{Lifetime: time.Hour, MaxBytes: 30})
		cache.hold("running")
		var got []string
		for id, kept := range cache.chooseKept(c.rows) {
			if kept {
				got = append(got, id)
			}
		}
		if slices.Sort(got); !slices.Equal(got, c.want) {
			t.Errorf("%s: kept %q, want %q", name, got, c.want)
		}
	}
}
