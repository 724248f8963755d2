//go:build linux && providers

package e2e

import (
	"flag"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"fountain/internal/server/servertest"
	"fountain/internal/testkit/relay"
)

var chaosBlows = flag.Int("blows", 4, "how many faults the three-node chaos test deals")

// nodes is three servers on one database and one Docker engine.
type nodes struct {
	t        *testing.T
	servers  []*server
	links    []*relay.Relay // of each to the database
	postgres string         // its directory
	slowest  time.Duration  // takeover
}

func (n *nodes) controlPostgres(args ...string) {
	script := exec.Command("../scripts/postgres", args...)
	script.Env = append(os.Environ(), "FOUNTAIN_TEST_POSTGRES_DIR="+n.postgres)
	if output, err := script.CombinedOutput(); err != nil {
		n.t.Fatalf("postgres %v: %v\n%s", args, err, output)
	}
}

func startNodes(t *testing.T) *nodes {
	dir, err := os.MkdirTemp("", "postgres")
	must(t, err)
	must(t, os.Chmod(dir, 0o777))
	n := &nodes{t: t, postgres: filepath.Join(dir, "home")}
	n.controlPostgres()
	t.Cleanup(func() { n.controlPostgres("stop") })
	for i := range 3 {
		link := relay.Start(t, "127.0.0.1", "unix", n.postgres+"/.s.PGSQL.5432")
		s := &server{host: newHost(t, append(dockerSettings(t), chaosSettings...)...).With("PORT=0",
			"DATABASE_URL=postgres://postgres@"+link.Address+"/postgres?sslmode=disable", "MASTER_SECRETS_KEY="+strings.Repeat("A", 43))}
		t.Cleanup(s.cleanUp)
		if s.Start(); i == 0 {
			s.Admin = s.NewUser("--admin")
		}
		s.Env = append(s.Env, "PORT="+s.URL[strings.LastIndex(s.URL, ":")+1:])
		n.servers, n.links = append(n.servers, s), append(n.links, link)
	}
	return n
}

// balance sends each request to any node that says that it is ready.
func (n *nodes) balance() string {
	var targets []*url.URL
	for _, s := range n.servers {
		target, err := url.Parse(s.URL)
		must(n.t, err)
		targets = append(targets, target)
	}
	probe := &http.Client{Timeout: time.Second}
	proxy := httptest.NewServer(&httputil.ReverseProxy{
		FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
		Rewrite: func(r *httputil.ProxyRequest) {
			for _, i := range rand.Perm(len(targets)) {
				r.SetURL(targets[i])
				if response, err := probe.Get(targets[i].String() + "/health/ready"); err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK {
					return
				}
			}
		},
	})
	n.t.Cleanup(proxy.Close)
	return proxy.URL
}

// awaitTakeover returns once the other nodes have every awake sandbox of one.
func (n *nodes) awaitTakeover(s *server) {
	began, ctx := time.Now(), n.t.Context()
	id, err := os.ReadFile(filepath.Join(s.DataDir(), "node-id"))
	must(n.t, err)
	conn, err := pgx.Connect(ctx, "postgres://postgres@/postgres?host="+n.postgres)
	must(n.t, err)
	defer conn.Close(ctx)
	left := within(time.Minute, func() (count int) {
		must(n.t, conn.QueryRow(ctx, `SELECT count(*) FROM sandboxes WHERE node_id = $1 AND status IN ('pending', 'starting', 'ready')`, strings.TrimSpace(string(id))).Scan(&count))
		return count
	})
	if n.slowest = max(n.slowest, time.Since(began)); left > 0 {
		n.t.Errorf("%d sandboxes were not taken over", left)
	}
}

func (n *nodes) strike(dice *rand.Rand) map[string]int {
	dealt := map[string]int{}
	for blow := range *chaosBlows {
		time.Sleep(time.Duration(3000+dice.IntN(2000)) * time.Millisecond)
		i := dice.IntN(len(n.servers))
		switch s := n.servers[i]; blow % 4 {
		case 0:
			dealt["nodes cut off from the database"]++
			thaw := n.links[i].Freeze()
			n.t.Cleanup(thaw)
			n.awaitTakeover(s)
			time.Sleep(time.Second)
			thaw()
		case 1:
			dealt["nodes left dead"]++
			s.Kill()
			n.awaitTakeover(s)
			s.Start()
		case 2:
			dealt["databases"]++
			n.controlPostgres("crash")
		case 3:
			dealt["nodes restarted at once"]++
			s.Kill()
			s.Start()
		}
	}
	n.t.Logf("the slowest takeover took %v", n.slowest.Round(100*time.Millisecond))
	return dealt
}

func TestProviderChaosOnThreeNodes(t *testing.T) {
	n := startNodes(t)
	front := *n.servers[0]
	front.Admin = servertest.NewCaller(t, n.balance(), front.Admin.APIKey)
	c := &chaos{server: &front, t: t, conversations: 9}
	c.machines = func() int { return containers(t) }
	c.round(n.strike)
}
