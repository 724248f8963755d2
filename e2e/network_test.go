//go:build linux

package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"fountain/client"
	"fountain/internal/server/servertest"
	"fountain/internal/store/storetest"
	"fountain/internal/testkit/fakenet"
)

const allowLoopback = "SANDBOX_ALLOW_PRIVATE=127.0.0.1/32"

// database is the tests' PostgreSQL server, on a TCP port of the suite's loopback.
type database struct {
	*pgconn.Config
	port        string
	connections atomic.Int32
}

func listenForPostgres(t *testing.T) *database {
	config, err := pgconn.ParseConfig(storetest.PostgresURL(t))
	must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	d := &database{Config: config, port: portOf(listener.Addr().String())}
	network, address := pgconn.NetworkAddress(config.Host, config.Port)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			d.connections.Add(1)
			go func() {
				defer conn.Close()
				if server, err := net.Dial(network, address); err == nil {
					defer server.Close()
					go func() { _, _ = io.Copy(conn, server) }()
					_, _ = io.Copy(server, conn)
				}
			}()
		}
	}()
	return d
}

func portOf(address string) string { return address[strings.LastIndex(address, ":")+1:] }

// psql is a command that prints "HOST=42." if it reaches the database at that host, and else "HOST=.".
func (d *database) psql(host string) string {
	return fmt.Sprintf(`echo %s=$(PGSSLMODE=disable psql -h %[1]s -p %s -U %s -d %s -Atc "select 6 * 7" 2>/dev/null).;`, host, d.port, d.User, d.Database)
}

func TestALimitedNetworkLetsPsqlReachOneServer(t *testing.T) {
	s, allowed, other := startServer(t, allowLoopback), listenForPostgres(t), listenForPostgres(t)
	open := s.Admin.Make("agents", servertest.Object{"runtime": "shell", "name": "open", "environment_id": s.Admin.Make("environments")})
	limited := s.Admin.Make("agents", servertest.Object{"runtime": "shell", "environment_id": s.Admin.Make("environments", limitedTo(nearHost+":"+allowed.port))})
	both := allowed.psql(nearHost) + other.psql(otherNearHost)

	talk := showOnFailure(t, s.Admin.Start(limited, both))
	contains(t, talk.Reply(), nearHost+"=42.", otherNearHost+"=.")
	contains(t, talk.Say(other.psql(nearHost)), nearHost+"=.")
	contains(t, talk.Say(allowed.psql(otherNearHost)), otherNearHost+"=.")
	contains(t, talk.Say("for address in 127.0.0.1 $(getent ahostsv4 "+otherNearHost+" | cut -d' ' -f1 | head -n 1); do "+other.psql("$address")+" done | grep -c =.$"), "2")
	contains(t, talk.Say("fountain conv wait $(fountain conv create open -p '"+both+"')"), nearHost+"=42.", otherNearHost+"=.")
	if reached := other.connections.Load(); reached > 0 || allowed.connections.Load() != 2 {
		t.Errorf("the allowed server had %d connections, and the other %d", allowed.connections.Load(), reached)
	}
	refused := otherNearHost + ":" + other.port
	talk.Get(talk.Path("/egress")).Has(`data.#(host=="`+refused+`").error`, "the network is limited, and "+refused+" is not in allowed_hosts")

	contains(t, s.Admin.Start(open, both).Reply(), nearHost+"=42.", otherNearHost+"=42.")

	t.Log("a name is no way to a private address that the operator has not listed")
	s.Stop()
	s.Env = append(s.Env, "SANDBOX_ALLOW_PRIVATE=")
	s.Start()
	contains(t, talk.Say(allowed.psql(nearHost)), nearHost+"=.")
	contains(t, talk.Get(talk.Path("/egress")).String("data.0.error"), "127.0.0.1 is not a public address")
}

func TestAnAddressIsNoWayOut(t *testing.T) {
	const address = "203.0.113.7" // set aside for documentation; only the test's proxy knows it
	l, internet := startLabBehindProxy(t, "SANDBOX_ALLOW_PRIVATE="+address+"/32")
	d := listenForPostgres(t)
	internet.TCP(address+":"+d.port, "127.0.0.1:"+d.port)
	environment := l.Admin.Make("environments", limitedTo())
	talk := l.Admin.Start(l.Admin.Make("agents", servertest.Object{"runtime": "shell", "environment_id": environment}), d.psql(address)+"fountain agent list")
	contains(t, talk.Reply(), address+"=.", "RUNTIME")
	l.Admin.Call("PATCH", "/api/environments/"+environment, limitedTo(address)).Is(200)
	contains(t, talk.Say(d.psql(address)), address+"=42.")
}

// compareCurl runs one curl command on the host and in a sandbox, turn about, and returns the medians of the numbers that it prints.
func compareCurl(b *testing.B, talk *servertest.Talk, command, onHost string) (direct, through float64) {
	var figures [2][]float64
	for b.Loop() {
		printed, err := exec.Command("sh", "-c", command+onHost).Output()
		must(b, err)
		for i, text := range []string{string(printed), talk.Say(command + " > figures; cat figures")} {
			for word := range strings.FieldsSeq(text) {
				figure, err := strconv.ParseFloat(word, 64)
				must(b, err)
				figures[i] = append(figures[i], figure)
			}
		}
	}
	slices.Sort(figures[0])
	slices.Sort(figures[1])
	b.ReportMetric(0, "ns/op")
	return figures[0][len(figures[0])/2], figures[1][len(figures[1])/2]
}

func startLimitedShell(s *server) (talk *servertest.Talk, environment string) {
	environment = s.Admin.Make("environments", limitedTo(nearHost))
	talk = s.Admin.Start(s.Admin.Make("agents", servertest.Object{"runtime": "shell", "environment_id": environment}), "true")
	talk.Reply()
	return talk, environment
}

func BenchmarkNetworkDownload(b *testing.B) {
	block := make([]byte, 1<<20)
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", strconv.Itoa(512*len(block)))
		for range 512 {
			w.Write(block)
		}
	}))
	defer site.Close()
	talk, _ := startLimitedShell(newHost(b, allowLoopback).Serve())
	direct, through := compareCurl(b, talk, "curl -fsS -o /dev/null -w '%{speed_download}' http://"+nearHost+":"+portOf(site.URL), "")
	b.ReportMetric(direct/(1<<20), "direct-MiB/s")
	b.ReportMetric(through/(1<<20), "through-MiB/s")
	b.ReportMetric(through/direct, "ratio")
}

func BenchmarkNetworkBrokeredRequest(b *testing.B) {
	internet, reply := fakenet.Start(b), make([]byte, 1000)
	site := nearHost + ":" + portOf(internet.HTTPS(nearHost, demandToken(func(w http.ResponseWriter, _ *http.Request) { w.Write(reply) })))
	s := newHost(b, allowLoopback, "SSL_CERT_FILE="+internet.CAFile).Serve()
	talk, environment := startLimitedShell(s)
	s.Admin.Post("/api/environments/"+environment+"/secrets", client.SecretInput{Key: "TOKEN", Value: boundToken}).Is(201)
	s.Admin.Post("/api/secret-bindings", servertest.Object{"key": "TOKEN", "host": site, "auth_type": "bearer"}).Is(201)
	direct, through := compareCurl(b, talk, `curl -fsS -o /dev/null -w '%{time_total}\n' 'https://`+site+`/[1-500]'`, " --cacert "+internet.CAFile+" --oauth2-bearer "+boundToken)
	b.ReportMetric(direct*1e6, "direct-µs")
	b.ReportMetric((through-direct)*1e6, "added-µs")
}
