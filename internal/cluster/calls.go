package cluster

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/coder/websocket"

	"fountain/internal/store/db"
	"fountain/internal/wsconn"
)

// SignatureHeader marks a request from one who has the master key: another node, or the operator.
const SignatureHeader = "X-Fountain-Node"

// Direct reaches a node, never by way of a proxy in the environment.
var Direct = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

// Sign returns the header that opens a path for a minute.
func Sign(key, path string) http.Header {
	until := strconv.FormatInt(time.Now().Add(time.Minute).Unix(), 10)
	return http.Header{SignatureHeader: {until + "." + signature(key, until, path)}}
}

func signature(key, until, path string) string {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(until + " " + path))
	return fmt.Sprintf("%x", mac.Sum(nil))
}

// Signed reports whether a request carries what Sign gave for its path.
func (n *Node) Signed(r *http.Request) bool {
	until, given, _ := strings.Cut(r.Header.Get(SignatureHeader), ".")
	seconds, err := strconv.ParseInt(until, 10, 64)
	return err == nil && time.Now().Unix() <= seconds && hmac.Equal([]byte(given), []byte(signature(n.Key, until, r.URL.Path)))
}

// Dial opens a stream to a path on another node. ctx bounds the opening only.
func (n *Node) Dial(ctx context.Context, conn db.DBTX, id, path string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var url string
	if err := conn.QueryRowContext(ctx, `SELECT url FROM nodes WHERE id = $1`, id).Scan(&url); err != nil {
		return nil, err
	}
	socket, _, err := websocket.Dial(ctx, url+path, &websocket.DialOptions{HTTPClient: Direct, HTTPHeader: Sign(n.Key, path)}) //nolint:bodyclose // Dial does
	if err != nil {
		return nil, err
	}
	return wsconn.New(socket), nil
}
