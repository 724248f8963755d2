package api_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"fountain/internal/mail/mailtest"
	"fountain/internal/server/servertest"
)

const reports = "/api/support/reports"

func TestReportsAreStoredWithNowhereToForwardThem(t *testing.T) {
	servertest.Each(t, nil, func(t *testing.T, s *servertest.Server) {
		id := s.Owner.Post(reports, `{"category":"idea","message":"private words","context":{"page":"/x"}}`).Is(201).Has("data.status", "new").String("data.id")
		s.Owner.Get(reports).Has("data.0.context.page", "/x").Has("data.0.has_screenshot", "false")
		s.NewUser().Get(reports+"/"+id).IsError(404, "not_found")
		s.Owner.Get("/api/audit?action_prefix=support.").Has("data.0.metadata", `{"category":"idea","context_keys":["page"],"message_bytes":13,"screenshot_bytes":0}`)
		s.Owner.Post(reports, object{
			"category": "rant", "message": strings.Repeat("x", 21<<10), "context": object{"k": strings.Repeat("x", 65<<10)},
			"screenshot": object{"data": "AAAA", "media_type": "image/svg+xml"},
		}).Is(422).Has("errors.@keys", `["category","context","message","screenshot"]`)
	})
}

func TestAReportIsForwardedOnceEachWayAndStaysText(t *testing.T) {
	type issue struct {
		Title, Body string
		Labels      []string
	}
	var tries atomic.Int32
	opened := make(chan issue, 2)
	github := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var asked issue
		if tries.Add(1) == 1 || r.URL.Path != "/repos/org/inbox/issues" || r.Header.Get("Authorization") != "Bearer t" || json.NewDecoder(r.Body).Decode(&asked) != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		opened <- asked
		w.WriteHeader(http.StatusCreated)
		io.WriteString(w, `{"html_url":"https://github.example/issues/1"}`)
	}))
	defer github.Close()
	inbox := mailtest.Start(t)
	s := servertest.StartSQLite(t, inbox.Env(servertest.Env{"SUPPORT_EMAIL": "help@example.com", "SUPPORT_GITHUB_REPO": "org/inbox", "SUPPORT_GITHUB_TOKEN": "t", "GITHUB_API_URL": github.URL}))

	const message = "```\n@everyone ![x](https://evil.test/x)\r\nBcc: thief@example.com"
	id := s.Owner.Post(reports, object{
		"category": "bug", "message": message, "context": object{"log": strings.Repeat("x", 63<<10)}, "screenshot": object{"data": "AAAA", "media_type": "image/png"},
	}).Is(201).String("data.id")
	if mail := inbox.Next("help@example.com"); !slices.Equal(mail.Attachments, []string{"screenshot.png"}) || !strings.Contains(mail.Text, "@everyone") {
		t.Errorf("mailed %.300v", mail)
	}
	servertest.Eventually(t, "the retry forwards it", func() bool { return s.Owner.Get(reports+"/"+id).String("data.status") == "forwarded" })
	s.Owner.Get(reports+"/"+id).Has("data.external_url", "https://github.example/issues/1").Has("data.forward_error", "null")

	got := <-opened
	if !strings.Contains(got.Body, "\n````text\n"+message+"\n````\n") || len(got.Body) > 65536 || strings.Contains(got.Body+got.Title, s.Owner.Email) ||
		!slices.Equal(got.Labels, []string{"support", "bug"}) || inbox.Unread() != 0 {
		t.Errorf("opened %.400v, and %d more mails came", got, inbox.Unread())
	}
}
