package search

import (
	"context"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"fountain/internal/eventlog"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

const (
	// partBytes bounds a document, and about what one transaction indexes.
	partBytes = 32 << 10
	// indexDelay gathers a busy account's texts into few transactions.
	indexDelay = 2 * time.Second
)

// OnTitle is the engine's hook for a new title.
func (ix *Index) OnTitle(ctx context.Context, tx *store.Tx, c db.Conversation) error {
	return ix.note(ctx, tx, c, "", title)
}

// OnTurnStart is the engine's hook that makes a prompt searchable.
func (ix *Index) OnTurnStart(ctx context.Context, tx *store.Tx, c db.Conversation, turn db.Turn) error {
	return ix.note(ctx, tx, c, turn.ID, prompt)
}

// OnTurnEnd is the engine's hook that makes a reply searchable, or the prompt of a turn that never started.
func (ix *Index) OnTurnEnd(ctx context.Context, tx *store.Tx, c db.Conversation, turn db.Turn) error {
	if turn.StartedAt == 0 {
		return ix.note(ctx, tx, c, turn.ID, prompt)
	}
	return ix.note(ctx, tx, c, turn.ID, reply)
}

// OnStage is the engine's hook that makes a fork's copied turns searchable.
func (ix *Index) OnStage(ctx context.Context, tx *store.Tx, c db.Conversation, event *eventlog.Event) error {
	if event.Stage != "fork" {
		return nil
	}
	userID := c.UserID
	tx.AfterCommit(func() { ix.poke(userID) })
	return tx.BacklogCopiedTurns(ctx, db.BacklogCopiedTurnsParams{UserID: userID, ConversationID: c.ID})
}

func (ix *Index) note(ctx context.Context, tx *store.Tx, c db.Conversation, turnID, kind string) error {
	userID := c.UserID
	tx.AfterCommit(func() { ix.poke(userID) })
	return tx.InsertSearchBacklog(ctx, db.InsertSearchBacklogParams{UserID: userID, ConversationID: c.ID, TurnID: turnID, Kind: kind})
}

// Resume indexes what the last server left.
func (ix *Index) Resume(ctx context.Context) error {
	tenants, err := ix.Store.Read().ListSearchBacklogTenants(ctx)
	for _, userID := range tenants {
		ix.poke(userID)
	}
	return err
}

func (ix *Index) poke(userID string) {
	ix.Background.Poke("search "+userID, func(ctx context.Context, _ <-chan struct{}) error {
		select {
		case <-time.After(indexDelay):
			return ix.catchUp(ctx, userID)
		case <-ctx.Done():
			return nil
		}
	})
}

// piece is a document that is ready to store.
type piece struct {
	backlogID int64
	document  db.InsertSearchDocumentParams
	terms     string
	last      bool
}

// catchUp indexes a tenant's backlog. It may run twice at once, or be cut short.
func (ix *Index) catchUp(ctx context.Context, userID string) error {
	for {
		backlog, err := ix.Store.Read().ListSearchBacklog(ctx, userID)
		if err != nil || len(backlog) == 0 {
			return err
		}
		var batch []piece
		size := 0
		for i, entry := range backlog {
			document, agentID, err := load(ctx, ix.Store.Read(), entry)
			if err != nil {
				return err
			}
			for rest, last := norm.NFC.String(document.Text), false; !last; document.Part++ {
				document.Text, rest = cutPart(rest)
				last, size = rest == "", size+len(document.Text)
				batch = append(batch, piece{entry.ID, document, termsOf(document, agentID), last})
				if size >= partBytes/2 || (last && i == len(backlog)-1) {
					if err := ix.store(ctx, userID, batch); err != nil {
						return err
					}
					batch, size = nil, 0
				}
			}
		}
	}
}

// load reads a backlog entry's whole text, which is empty if its conversation is gone.
func load(ctx context.Context, q *db.Queries, entry db.SearchBacklog) (document db.InsertSearchDocumentParams, agentID string, err error) {
	document = db.InsertSearchDocumentParams{UserID: entry.UserID, ConversationID: entry.ConversationID, TurnID: entry.TurnID, Kind: entry.Kind}
	c, err := store.IgnoreNoRows(q.GetConversation(ctx, db.GetConversationParams{UserID: entry.UserID, ID: entry.ConversationID}))
	if err != nil || entry.Kind == title {
		document.Text, document.WrittenAt = db.String(c.Title), c.InsertedAt
		return document, db.String(c.AgentID), err
	}
	turn, err := store.IgnoreNoRows(q.GetTurn(ctx, db.GetTurnParams{UserID: entry.UserID, ConversationID: entry.ConversationID, ID: entry.TurnID}))
	if err != nil || turn.TurnNumber == nil {
		return document, "", err
	}
	document.Text, document.TurnNumber, document.WrittenAt = turn.Prompt, *turn.TurnNumber, turn.InsertedAt
	if entry.Kind == reply {
		document.Text = db.String(turn.Reply)
	}
	return document, db.String(c.AgentID), nil
}

// cutPart ends a part after a line, or failing that a word, or a character.
func cutPart(text string) (part, rest string) {
	if len(text) <= partBytes {
		return text, ""
	}
	for _, separator := range []string{"\n", " "} {
		if i := strings.LastIndex(text[:partBytes], separator); i >= partBytes/2 {
			return text[:i], text[i:]
		}
	}
	end := runeStart(text, partBytes)
	return text[:end], text[end:]
}

func runeStart(text string, i int) int {
	for i > 0 && i < len(text) && !utf8.RuneStart(text[i]) {
		i--
	}
	return i
}

func termsOf(document db.InsertSearchDocumentParams, agentID string) string {
	l := lexiconOf(document.UserID)
	facets := []string{l.facet("kind", document.Kind), l.facet("conversation", document.ConversationID), l.facet("agent", agentID)}
	return strings.Join(append(l.terms(appendWords(nil, document.Text)), facets...), " ")
}

func (ix *Index) store(ctx context.Context, userID string, batch []piece) error {
	return ix.Store.Write(ctx, userID, func(tx *store.Tx) error {
		for _, p := range batch {
			due, err := tx.SearchBacklogIsDue(ctx, db.SearchBacklogIsDueParams{UserID: userID, ID: p.backlogID})
			if err == nil && due {
				err = ix.insert(ctx, tx, p)
			}
			if err == nil && p.last {
				err = tx.DeleteSearchBacklog(ctx, db.DeleteSearchBacklogParams{UserID: userID, ID: p.backlogID})
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (ix *Index) insert(ctx context.Context, tx *store.Tx, p piece) error {
	if p.document.Kind == title {
		if err := tx.DeleteSearchTitle(ctx, db.DeleteSearchTitleParams{UserID: p.document.UserID, ConversationID: p.document.ConversationID}); err != nil {
			return err
		}
	}
	if p.document.Text == "" {
		return nil
	}
	p.document.IndexedAt = max(db.Now(), p.document.WrittenAt)
	id, err := store.IgnoreNoRows(tx.InsertSearchDocument(ctx, p.document))
	if err == nil && id != 0 {
		_, err = tx.SQL().ExecContext(ctx, dialectOf(ix.Store).insert, id, p.terms)
	}
	return err
}
