package local

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"fountain/internal/sandbox"
	"fountain/internal/sandbox/sandboxtest"
)

// answerAfterEOF dials nothing: it names the target, and counts what was sent.
func answerAfterEOF(_ context.Context, conn net.Conn, host string, port int) {
	defer func() { _ = conn.Close() }()
	size, _ := io.Copy(io.Discard, conn)
	_, _ = fmt.Fprintln(conn, host, port, size)
}

func testOutbound(t *testing.T, p *Provider) {
	m := sandboxtest.Create(t, p, sandbox.Disk{})
	m.Outbound = answerAfterEOF
	m.Connect()
	m.Expect("head -c 5000000 /dev/zero | fountain probe dial tcp DB.example.test:5432", "connected\ndb.example.test 5432 5000000")
	m.Expect("fountain probe dial tcp 192.0.2.7:443 </dev/null", "connected\n192.0.2.7 443 0")
	m.Expect("getent ahosts one.test | cut -c1-7 | sort -u", "198.19.")

	// The server goes away, and the connection waits for the next one.
	m.Follow("held", "until test -e go; do sleep 0.01; done; fountain probe dial tcp later.test:80 </dev/null | tee log")
	m.Sh("(sleep 0.2; touch go) &")
	m.Close()
	log := p.path("machines", m.Name, "upper", rootPart, sandbox.Home, "log")
	for content := []byte(nil); len(content) == 0; content, _ = os.ReadFile(log) {
		must(t, t.Context().Err())
		time.Sleep(10 * time.Millisecond)
	}
	out, err := m.Connect().Attach(t.Context(), "held", 0)
	must(t, err)
	defer out.Close()
	if text, _ := sandboxtest.ReadUntil(t, out, ""); text != "connected\nlater.test 80 0\n" {
		t.Errorf("output = %q", text)
	}
}
