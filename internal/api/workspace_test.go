package api_test

import (
	"net/http"
	"testing"
	"time"

	"fountain/internal/server/servertest"
)

// boaster announces a huge body, and waits to be asked for it.
type boaster struct{ http.Transport }

func (b *boaster) RoundTrip(r *http.Request) (*http.Response, error) {
	r.ContentLength, r.Close = 1<<40, true
	r.Header.Set("Expect", "100-continue")
	return b.Transport.RoundTrip(r)
}

func TestASandboxRefusesAPlainTerminalAndAHugeUpload(t *testing.T) {
	s := servertest.StartSQLite(t, nil)
	sandbox := "/api/sandboxes/" + s.Owner.Start(s.Owner.ScriptedAgent(), "").Read().String("data.sandbox_id")
	s.Owner.Get(sandbox+"/terminal").IsError(400, "websocket_required")
	s.Owner.HTTP.Transport = &boaster{http.Transport{ExpectContinueTimeout: time.Minute}}
	s.Owner.Call("PUT", sandbox+"/file?path=big", "x").IsError(413, "payload_too_large")
}
