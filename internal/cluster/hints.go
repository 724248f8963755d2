package cluster

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

const (
	resyncHint = "resync"
	// maxPayload is a little under PostgreSQL's limit on a notification.
	maxPayload = 7500
)

// flush sends the outbox. It is apart from the transactions that it speaks of,
// since those that notify commit one at a time. After a failure, a resync follows.
func (n *Node) flush(ctx context.Context, conn *pgx.Conn) error {
	n.mu.Lock()
	hints := n.outbox
	n.outbox = map[string]struct{}{}
	n.mu.Unlock()
	var payloads []string
	for hint := range hints {
		if len(payloads) == 0 || len(payloads[len(payloads)-1]) > maxPayload {
			payloads = append(payloads, n.boot)
		}
		payloads[len(payloads)-1] += "\n" + hint
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_, err := conn.Exec(ctx, `SELECT pg_notify('fountain_hints', payload) FROM unnest(CAST($1 AS TEXT[])) payload`, payloads)
	return err
}

func (n *Node) listen(ctx context.Context, conn *pgx.Conn, listening func()) error {
	if _, err := conn.Exec(ctx, `LISTEN fountain_hints`); err != nil {
		return err
	}
	listening()
	n.resyncHere()
	for {
		quiet, cancel := context.WithTimeout(ctx, settling)
		notice, err := conn.WaitForNotification(quiet)
		if cancel(); err == nil {
			n.deliver(notice.Payload)
			continue
		}
		if pgconn.Timeout(err) && ctx.Err() == nil { // silence may be a partition
			bounded, cancel := context.WithTimeout(ctx, callTimeout)
			err = conn.Ping(bounded)
			cancel()
		}
		if err != nil {
			return err
		}
	}
}

func (n *Node) deliver(payload string) {
	lines := strings.Split(payload, "\n")
	if lines[0] == n.boot {
		return
	}
	for _, line := range lines[1:] {
		words := strings.SplitN(line+"  ", " ", 4)
		if words[0] == resyncHint {
			signal(n.recount)
			n.resyncHere()
		} else if handle := n.handlers[words[0]]; handle != nil {
			handle(words[1], words[2])
		}
	}
}
