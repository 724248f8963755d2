// Package search finds titles, prompts and replies.
//
// Words are split, matched and ranked here, and a store's full-text index only
// narrows the candidates, so both stores give the same results. A turn pays for
// one small row, in a backlog that is indexed in the background and before any
// search of its account.
package search

import (
	"cmp"
	"context"
	"encoding/json"
	"math"
	"slices"
	"strings"
	"time"
	"unicode"

	"fountain/client"
	"fountain/internal/audit"
	"fountain/internal/fault"
	"fountain/internal/keeper"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

const (
	title  = "title"
	prompt = "prompt"
	reply  = "reply"
)

var kinds = []string{title, prompt, reply}

const (
	defaultLimit, maxLimit = 20, 100
	// window is how many candidates are ranked together, the newest first. It
	// keeps a search's cost apart from the size of the account.
	window = 250
	// catchUpLimit bounds how long a search waits for a huge reply to be indexed.
	catchUpLimit = 5 * time.Second
	titleWeight  = 1.5
)

// Index is every tenant's searchable text.
type Index struct {
	Store      *store.Store
	Background *keeper.Group
}

// scope is a search's filters.
type scope struct {
	userID, agentID, conversationID string
	kinds                           []string
	since                           db.Time
}

func scopeOf(userID string, asked client.SearchQuery) (scope, error) {
	in := scope{userID: userID, agentID: asked.AgentID, conversationID: asked.ConversationID, kinds: kinds}
	if strings.TrimSpace(asked.Text) == "" {
		return in, fault.New(fault.BadRequest, "q_required", "Say what to search for, in q.")
	}
	if asked.Since != "" {
		since, _, err := audit.ParseTime(asked.Since)
		if err != nil {
			return in, fault.New(fault.BadRequest, "invalid_since", "since must be a time such as 2027-01-02T15:04:05Z, or a date.")
		}
		in.since = db.At(since)
	}
	if named := strings.Fields(strings.ReplaceAll(asked.Kinds, ",", " ")); len(named) > 0 {
		in.kinds = slices.Compact(slices.Sorted(slices.Values(named)))
	}
	if slices.ContainsFunc(in.kinds, func(kind string) bool { return !slices.Contains(kinds, kind) }) {
		return in, fault.New(fault.BadRequest, "invalid_kinds", "kinds must be a comma list of %s.", strings.Join(kinds, ", "))
	}
	return in, nil
}

// Search returns a page of an account's hits.
func (ix *Index) Search(ctx context.Context, userID string, asked client.SearchQuery) (client.SearchPage, error) {
	limit := min(cmp.Or(asked.Limit, defaultLimit), maxLimit)
	page := client.SearchPage{Data: []client.SearchHit{}, Meta: client.SearchPageMeta{Limit: limit, Offset: asked.Offset}}
	in, err := scopeOf(userID, asked)
	q := parse(asked.Text)
	if err != nil || len(q) == 0 {
		return page, err
	}
	bounded, cancel := context.WithTimeout(ctx, catchUpLimit)
	defer cancel()
	if err := ix.catchUp(bounded, userID); err != nil && bounded.Err() == nil && !fault.Is(err, fault.Unavailable) {
		return page, err
	}
	skip := asked.Offset
	err = ix.eachHit(ctx, q, in, func(h hit) bool {
		if skip > 0 {
			skip--
		} else if page.Meta.HasMore = len(page.Data) == limit; !page.Meta.HasMore {
			page.Data = append(page.Data, h.describe())
		}
		return !page.Meta.HasMore
	})
	return page, err
}

type hit struct {
	db.ListSearchDocumentsRow
	match
}

// eachHit yields each title, prompt or reply once, in order, until yield returns false.
func (ix *Index) eachHit(ctx context.Context, q query, in scope, yield func(hit) bool) (err error) {
	var first int64
	if in.since > 0 {
		first, err = store.IgnoreNoRows(ix.Store.Read().FirstSearchDocumentSince(ctx, db.FirstSearchDocumentSinceParams{UserID: in.userID, IndexedAt: in.since}))
		if err != nil || first == 0 {
			return err
		}
	}
	d := dialectOf(ix.Store)
	expression, seen := d.expression(lexiconOf(in.userID), q, in), map[[3]string]bool{}
	for end := int64(math.MaxInt64); ctx.Err() == nil; {
		ids, err := d.newest(ctx, ix.Store, expression, first, end)
		if err != nil || len(ids) == 0 {
			return err
		}
		hits, err := ix.rank(ctx, q, in, ids)
		for _, h := range hits {
			source := [3]string{h.ConversationID, h.TurnID, h.Kind}
			if !seen[source] && !yield(h) {
				return err
			}
			seen[source] = true
		}
		if err != nil || len(ids) < window {
			return err
		}
		end = ids[len(ids)-1]
	}
	return ctx.Err()
}

// rank returns the candidates that do match, the best first and then the newest.
func (ix *Index) rank(ctx context.Context, q query, in scope, ids []int64) (hits []hit, err error) {
	list, _ := json.Marshal(ids) // numbers always encode
	documents, err := ix.Store.Read().ListSearchDocuments(ctx, db.ListSearchDocumentsParams{UserID: in.userID, Ids: string(list)})
	var words []word
	for _, d := range documents {
		if d.WrittenAt < in.since || (in.agentID != "" && in.agentID != db.String(d.AgentID)) {
			continue
		}
		words = appendWords(words[:0], d.Text)
		if m, ok := q.match(d.Text, words); ok {
			if d.Kind == title {
				m.score *= titleWeight
			}
			hits = append(hits, hit{d, m})
		}
	}
	slices.SortFunc(hits, func(a, b hit) int {
		return cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(b.WrittenAt, a.WrittenAt), cmp.Compare(b.ID, a.ID))
	})
	return hits, err
}

func (h hit) describe() client.SearchHit {
	shown := client.SearchHit{
		Kind: h.Kind, ConversationID: h.ConversationID, AgentID: h.AgentID, TurnID: db.Null(h.TurnID),
		Snippet: snippet(h.Text, h.offset), TS: h.WrittenAt.Seconds(),
	}
	if h.Kind != title {
		shown.TurnNumber = new(h.TurnNumber)
	}
	return shown
}

// snippet is one line of the text around an offset, in whole words where it has spaces.
func snippet(text string, offset int) string {
	const before, after = 60, 180
	isGap := func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }
	start, end := runeStart(text, max(0, offset-before)), runeStart(text, min(len(text), offset+after))
	var opening, closing string
	if start > 0 {
		opening, start = "… ", start+max(0, strings.IndexFunc(text[start:offset], isGap))
	}
	if end < len(text) {
		closing = " …"
		if gap := strings.LastIndexFunc(text[offset:end], isGap); gap > after/2 {
			end = offset + gap
		}
	}
	return opening + strings.Join(strings.FieldsFunc(text[start:end], isGap), " ") + closing
}
