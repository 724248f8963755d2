package search

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"fountain/internal/store"
)

// lexicon names one tenant's terms in the index. A term is a hash, so it is
// short, holds no syntax, and reads alike to both stores.
type lexicon struct{ tenant digest }

func lexiconOf(userID string) lexicon { return lexicon{digestOf(userID)} }

func (l lexicon) mix(d digest) uint64 { return uint64(d^l.tenant) * 0x9e3779b97f4a7c15 }

func (l lexicon) word(d digest) string { return "w" + strconv.FormatUint(l.mix(d)>>16, 36) }

// pair is the term of two words in a row, which finds a phrase of common words
// quickly. Pairs share a million terms, to keep the index's dictionary small.
func (l lexicon) pair(first, second digest) string {
	return "p" + strconv.FormatUint(l.mix(digest(l.mix(first)>>7)^second)>>44, 36)
}

// facet is the term of a document's kind, conversation or agent.
func (l lexicon) facet(name, value string) string { return l.word(digestOf(name + " " + value)) }

func (l lexicon) appendPairs(terms []string, words []word) []string {
	for i := 1; i < len(words); i++ {
		terms = append(terms, l.pair(words[i-1].digest, words[i].digest))
	}
	return terms
}

func (l lexicon) terms(words []word) []string {
	terms := l.appendPairs(make([]string, 0, 2*len(words)), words)
	for _, w := range words {
		terms = append(terms, l.word(w.digest))
	}
	slices.Sort(terms)
	return slices.Compact(terms)
}

// dialect is how one store keeps and asks for terms.
type dialect struct {
	and, or, andNot string
	insert, find    string
	findOptions     []any
}

var (
	fts5 = dialect{
		and: " AND ", or: " OR ", andNot: " NOT ",
		insert: `INSERT INTO search_index (rowid, terms) VALUES ($1, $2)`,
		find:   `SELECT rowid FROM search_index WHERE search_index MATCH $1 AND rowid >= $2 AND rowid < $3 ORDER BY rowid DESC LIMIT $4`,
	}
	tsvector = dialect{
		and: " & ", or: " | ", andNot: " & !",
		insert: `INSERT INTO search_index (id, terms) VALUES ($1, CAST(CAST($2 AS TEXT) AS TSVECTOR))`,
		find:   `SELECT id FROM search_index WHERE terms @@ CAST($1 AS TSQUERY) AND id >= $2 AND id < $3 ORDER BY id DESC LIMIT $4`,
		// Unprepared, since the best plan depends on how common the terms are.
		findOptions: []any{pgx.QueryExecModeExec},
	}
)

func dialectOf(s *store.Store) dialect {
	if s.IsPostgres() {
		return tsvector
	}
	return fts5
}

func joined(terms []string, operator string) string { return "(" + strings.Join(terms, operator) + ")" }

// expression finds every document that matches q and the scope, and a few that only seem to.
func (d dialect) expression(l lexicon, q query, in scope) string {
	var kindTerms, clauses []string
	for _, kind := range in.kinds {
		kindTerms = append(kindTerms, l.facet("kind", kind))
	}
	for _, c := range q {
		var wanted, excluded []string
		for _, p := range c.wanted {
			// Its pairs are rarer than its words. One word keeps out other tenants, who share those terms.
			wanted = append(l.appendPairs(wanted, p.words), l.word(p.words[len(p.words)-1].digest))
		}
		if len(wanted) == 0 || len(in.kinds) < len(kinds) {
			wanted = append(wanted, joined(kindTerms, d.or))
		}
		for _, p := range c.excluded {
			if len(p.words) == 1 {
				excluded = append(excluded, l.word(p.words[0].digest))
			}
		}
		expression := joined(slices.Compact(slices.Sorted(slices.Values(wanted))), d.and)
		if len(excluded) > 0 {
			expression = joined([]string{expression, joined(excluded, d.or)}, d.andNot)
		}
		clauses = append(clauses, expression)
	}
	all := []string{joined(clauses, d.or)}
	if in.agentID != "" {
		all = append(all, l.facet("agent", in.agentID))
	}
	if in.conversationID != "" {
		all = append(all, l.facet("conversation", in.conversationID))
	}
	return joined(all, d.and)
}

// newest returns the ids of a window of the documents that an expression finds, from first up to but not including end.
func (d dialect) newest(ctx context.Context, s *store.Store, expression string, first, end int64) (ids []int64, err error) {
	rows, err := s.SQL().QueryContext(ctx, d.find, slices.Concat(d.findOptions, []any{expression, first, end, window})...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var id int64
		if err := rows.Scan(&id); err != nil {
			return nil, err
		}
		ids = append(ids, id)
	}
	return ids, rows.Err()
}
