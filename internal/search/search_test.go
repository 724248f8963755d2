package search

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"fountain/client"
	"fountain/internal/store"
	"fountain/internal/store/db"
	"fountain/internal/store/storetest"
)

const tenant, conversationID = "tenant", "conversation"

// indexOf indexes each text as the prompt of a turn, numbered from 1.
func indexOf(t *testing.T, s *store.Store, texts []string) *Index {
	ctx := t.Context()
	err := s.Write(ctx, tenant, func(tx *store.Tx) error {
		err := errors.Join(addTenant(ctx, tx), addConversation(ctx, tx, conversationID))
		for i := 0; i < len(texts) && err == nil; i++ {
			err = addTurn(ctx, tx, int64(i+1), texts[i])
		}
		return err
	})
	ix := &Index{Store: s}
	if err == nil {
		err = ix.catchUp(ctx, tenant)
	}
	if err != nil {
		t.Fatal(err)
	}
	return ix
}

func addTenant(ctx context.Context, tx *store.Tx) error {
	_, err := tx.InsertUser(ctx, db.InsertUserParams{ID: tenant, InsertedAt: 1})
	if err == nil {
		_, err = tx.InsertSandbox(ctx, db.InsertSandboxParams{UserID: tenant, LastActiveAt: 1})
	}
	return err
}

func addConversation(ctx context.Context, tx *store.Tx, id string) error {
	_, err := tx.InsertConversation(ctx, db.InsertConversationParams{ID: id, UserID: tenant, LastActiveAt: 1})
	return err
}

func addTurn(ctx context.Context, tx *store.Tx, number int64, text string) error {
	id := fmt.Sprint(number)
	if _, err := tx.InsertTurn(ctx, db.InsertTurnParams{ID: id, UserID: tenant, ConversationID: conversationID, Prompt: text, InsertedAt: db.Time(number)}); err != nil {
		return err
	}
	if err := tx.SaveTurn(ctx, db.SaveTurnParams{ID: id, UserID: tenant, TurnNumber: &number}); err != nil {
		return err
	}
	return tx.InsertSearchBacklog(ctx, db.InsertSearchBacklogParams{UserID: tenant, ConversationID: conversationID, TurnID: id, Kind: prompt})
}

// found pages through a search, and returns the turns' numbers.
func found(t *testing.T, ix *Index, text string) (numbers []int64) {
	t.Helper()
	for more := true; more; {
		page, err := ix.Search(t.Context(), tenant, client.SearchQuery{Text: text, Limit: 100, Offset: len(numbers)})
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		for _, hit := range page.Data {
			if numbers = append(numbers, *hit.TurnNumber); !utf8.ValidString(hit.Snippet) || len(hit.Snippet) > 260 {
				t.Errorf("%q has the snippet %q", text, hit.Snippet)
			}
		}
		more = page.Meta.HasMore
	}
	return numbers
}

func TestWhatIsFindable(t *testing.T) {
	texts := []string{
		1:  "fix get_user_id in /srv/app/Billing.ex:42",
		2:  "get user id",
		3:  "Le cafe\u0301 est fermé, naïve Straße ΟΔΟΣ",
		4:  "東京タワーでAPIを呼ぶ 서울에서 만나요",
		5:  "Привет, мир שָׁלוֹם नमस्ते दुनिया สวัสดีครับ",
		6:  "running tests with --force 🚀",
		7:  "the cat sat on the mat",
		8:  "the mat sat on the cat",
		9:  "cat",
		10: strings.Repeat("filler words é\n", 9000) + "needle " + strings.Repeat("界", 40000) + " filler",
		11: "NEAR AND OR NOT * it's 100% '; DROP TABLE turns; --",
	}
	storetest.Each(t, func(t *testing.T, s *store.Store) {
		ix := indexOf(t, s, texts[1:])
		for text, want := range map[string][]int64{
			"get_user_id": {1, 2}, "app/billing.ex": {1}, "BILLING": {1}, "bill": nil, "run": nil, "test": nil, "42": {1},
			"café": {3}, "CAFE ferme": {3}, "nai\u0308ve": {3}, "strasse": {3}, "οδος": {3},
			"東京": {4}, "京東": nil, "タワー": {4}, "ａｐｉ": {4}, "서울": {4}, "привет": {5}, "שלום": {5}, "दुनिया": {5}, "दुनिय": nil, "ครับ": {5},
			"--force": {6}, "🚀": {6}, "needle": {10}, "filler": {10}, "界界": {10},
			"cat": {9, 8, 7}, `"cat sat"`: {7}, "“mat sat on”": {8}, `"sat on the mat`: {7}, `"cat sat on the cat"`: nil,
			"cat -mat": {9}, `cat -"cat sat"`: {9, 8}, "cat -cat": nil, "needle or 🚀": {6, 10}, "cat mat OR café -café": {8, 7},
			"-the -filler -界 -get": {11, 9, 6, 5, 4, 3}, "or": {11}, "NEAR(and not)": {11}, "it's 100%": {11}, "'; DROP TABLE turns; --": {11}, `- " * ^ :`: nil,
		} {
			if got := found(t, ix, text); !slices.Equal(got, want) {
				t.Errorf("%q finds %v, want %v", text, got, want)
			}
		}
		page, _ := ix.Search(t.Context(), tenant, client.SearchQuery{Text: "needle"})
		if snippet := page.Data[0].Snippet; !strings.Contains(snippet, "needle 界") || !strings.HasSuffix(snippet, "界 …") {
			t.Errorf("got %q", snippet)
		}
	})
}

func TestBothStoresAgreeWithReadingEveryText(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 5))
	babble := func(most int, pieces ...string) (text string) {
		for range 1 + random.IntN(most) {
			text += pieces[random.IntN(len(pieces))]
		}
		return text
	}
	words := []string{"a ", "b ", "c ", "É ", "e_", "語", "or "}
	texts := make([]string, 2*window+50)
	for i := range texts {
		texts[i] = babble(8, words...)
	}
	queries := []string{strings.Repeat("a or ", 200), strings.Repeat("語", 1000), "a " + strings.Repeat("-b ", 330)}
	for range 80 {
		queries = append(queries, "b "+babble(7, append(words, `"`, `"`, "-", "-", " or ", "(", "!", "&", "*", "'", `\`, "NOT ")...))
	}
	first := map[string][]int64{}
	storetest.Each(t, func(t *testing.T, s *store.Store) {
		ix := indexOf(t, s, texts)
		for _, text := range queries {
			var want []int64
			for i, q := 0, parse(text); i < len(texts); i++ {
				if _, ok := q.match(texts[i], appendWords(nil, texts[i])); ok {
					want = append(want, int64(i+1))
				}
			}
			got := found(t, ix, text)
			if !slices.Equal(slices.Sorted(slices.Values(got)), want) {
				t.Fatalf("%q finds %v, want %v", text, got, want)
			}
			if other, ok := first[text]; ok && !slices.Equal(got, other) {
				t.Fatalf("%q has two orders:\n%v\n%v", text, got, other)
			}
			first[text] = got
		}
	})
}
